"""Run independent jobs through joblib: in threads, or on the backend that is configured."""

from __future__ import annotations

import math
import multiprocessing
import os
import pickle
import threading
import traceback
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, Self, TypeVar

import joblib
import sklearn

from ._runtime.stop import Stopped, StopSignal, checkpoint, signal_in_force, stopped_by
from ._typing import Item, Result
from .kernels._base import Kernel
from .kernels._registry import export_kernels, import_kernels

if TYPE_CHECKING:
    from distributed import Client, Future

Inputs = TypeVar("Inputs")

#: The first arguments of ``warnings.warn_explicit``.
CaughtWarning = tuple[str, type[Warning], str, int]

#: Tells this interpreter from one with the same process ID, on another machine or in a container.
_INTERPRETER = uuid.uuid4()

#: Worker processes take a few seconds to start, so with less time than this the caller does the
#: jobs itself.
_SECONDS_FOR_PROCESSES = 10.0


def _this_process() -> tuple[uuid.UUID, int]:
    return _INTERPRETER, os.getpid()


def dask_client() -> Client | None:
    """Return the client of joblib's backend, if that is Dask."""
    return getattr(joblib.parallel.get_active_backend()[0], "client", None)


@dataclass(frozen=True)
class Failure:
    """An error that a job returns as a value, with the traceback that pickling would lose."""

    error: Exception
    traceback: str

    @classmethod
    def of(cls, error: Exception) -> Failure:
        text = "".join(traceback.format_exception(error))
        traceback.clear_frames(error.__traceback__)  # or they would keep a Gram matrix alive
        return cls(error, text)

    def __reduce__(self) -> tuple[type, tuple[Exception, str]]:
        try:
            error = pickle.loads(pickle.dumps(self.error))
        except Exception:  # a caller's exception class can break pickle in any way
            error = RuntimeError(f"{type(self.error).__name__}: {self.error}")
        error.add_note(f"In a worker process:\n{self.traceback}")
        return Failure, (error, self.traceback)


@dataclass(frozen=True, repr=False)
class _Opaque(Generic[Item]):
    """Hides a value's size from joblib's Dask backend.

    That scatters large arguments to one worker each, and they are lost if the worker dies.
    """

    value: Item


@dataclass(frozen=True, repr=False)
class _Environment(Generic[Inputs]):
    """What every job reads, and the caller's settings that a worker has to adopt.

    Attributes
    ----------
    process : tuple
        The caller's `_this_process`. Dask's workers may be other processes or threads of this one,
        and joblib cannot tell which.
    threads : set or None
        Where each worker notes itself, if joblib runs the jobs in threads.
    """

    inputs: Inputs
    sklearn_config: dict[str, object]
    kernels: dict[str, type[Kernel]]
    process: tuple[uuid.UUID, int]
    signal: StopSignal
    threads: set[threading.Thread] | None


def _identity(value: Item) -> Item:
    return value


def _run(
    function: Callable[[Inputs, Item], Result],
    environment: _Environment[Inputs],
    item: _Opaque[Item],
) -> tuple[Result, list[CaughtWarning]]:
    if environment.threads is not None:
        environment.threads.add(threading.current_thread())
    caught: list[warnings.WarningMessage] = []
    with ExitStack() as stack:
        if environment.process != _this_process():
            import_kernels(environment.kernels)
            caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.simplefilter("always")
        if dask_client() is not None:
            stack.enter_context(joblib.parallel_config(backend="sequential"))
        stack.enter_context(sklearn.config_context(**environment.sklearn_config))
        stack.enter_context(stopped_by(environment.signal))
        checkpoint()
        result = function(environment.inputs, item.value)
    return result, [(str(w.message), w.category, w.filename, w.lineno) for w in caught]


class Jobs(Generic[Inputs]):
    """A context in which `map` calls ``function(inputs, item)`` for many items.

    Workers in other processes send all their warnings back, to meet the caller's filters. On
    Dask, ``inputs`` is sent once, and the scheduler keeps it for workers that join or take over.
    """

    def __init__(
        self,
        inputs: Inputs,
        n_jobs: int | None,
        prefers_threads: bool = True,
        pre_dispatch: int | str = "2*n_jobs",
    ) -> None:
        hint = {"prefer": "threads"} if prefers_threads else {}
        self._backend, _ = joblib.parallel.get_active_backend(**hint)
        # Once threads are preferred, joblib forgets the ``n_jobs`` that its caller configured.
        n_jobs = n_jobs or joblib.parallel.get_active_backend(prefer=None)[1]
        signal = StopSignal(outer=signal_in_force())
        uses_threads = getattr(self._backend, "uses_threads", False)
        if signal.seconds_left < _SECONDS_FOR_PROCESSES and not (uses_threads or dask_client()):
            n_jobs = 1
        self._parallel = partial(
            joblib.Parallel, n_jobs, batch_size=1, pre_dispatch=pre_dispatch, **hint
        )
        #: Whether more than one job runs at a time.
        self.in_parallel = joblib.effective_n_jobs(self._parallel().n_jobs) != 1
        self._environment = _Environment(
            inputs,
            sklearn.get_config(),
            export_kernels(),
            _this_process(),
            signal,
            set() if self.in_parallel and uses_threads else None,
        )
        self._on_cluster: Future | None = None
        self._results: Generator | None = None
        self._warnings_shown: dict = {}

    def __enter__(self) -> Self:
        client = dask_client()
        if client is not None and self.in_parallel:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._on_cluster = client.submit(_identity, self._environment, pure=False)
        return self

    def map(
        self, function: Callable[[Inputs, Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the results in order: as they come, on a backend that can."""
        environment = self._environment if self._on_cluster is None else self._on_cluster
        calls = (joblib.delayed(_run)(function, environment, _Opaque(item)) for item in items)
        # A worker that is still starting, or is in another library's fit, cannot read the signal.
        signal = self._environment.signal
        has_deadline = signal.deadline < math.inf and self.in_parallel
        as_they_come = self._backend.supports_return_generator
        parallel = self._parallel(
            timeout=max(signal.seconds_left, 0) if has_deadline else None,
            return_as="generator" if as_they_come else "list",
        )
        try:
            self._results = parallel(calls) if as_they_come else (each for each in parallel(calls))
            for result, caught in self._results:
                for text, category, file, line in caught:
                    warnings.warn_explicit(
                        text, category, file, line, registry=self._warnings_shown
                    )
                yield result
                if has_deadline:  # joblib allows each task the whole timeout afresh
                    parallel.timeout = max(signal.seconds_left, 0)
        except multiprocessing.TimeoutError:
            raise Stopped from None

    def __exit__(self, *error: object) -> None:
        self._environment.signal.set()
        if self._results is not None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*tasks", UserWarning)
                self._results.close()
        # joblib ends its threads, but does not wait for them. Nested jobs may run in this one.
        for thread in (self._environment.threads or set()) - {threading.current_thread()}:
            thread.join()
