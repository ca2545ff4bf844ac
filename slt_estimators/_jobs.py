"""Run independent jobs through joblib: in threads, or on the backend that is configured."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import joblib
import sklearn

from ._gram.threads import cancelled_by, checkpoint
from .kernels._registry import export_kernels, import_kernels


def dask_client() -> Any:
    """Return the client of joblib's backend if that is Dask, and otherwise None."""
    return getattr(joblib.parallel.get_active_backend()[0], "client", None)


@dataclass(frozen=True)
class _Parcel:
    """Hides a value's size from joblib's Dask backend.

    That scatters large arguments to one worker each, and they are lost if the worker dies.
    """

    content: Any

    def __repr__(self) -> str:
        return "parcel"


class _Crew:
    """The threads of this process that work on the jobs. Other processes get an empty one."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.threads: set[threading.Thread] = set()

    def __reduce__(self) -> tuple[type, tuple]:
        return _Crew, ()


def _keep(parcel: _Parcel) -> _Parcel:
    return parcel


def _run(function: Callable, shared: _Parcel, item: _Parcel, crew: _Crew) -> Any:
    data, config, kernels, origin = shared.content
    crew.threads.add(threading.current_thread())
    with ExitStack() as stack:
        if origin != os.getpid():
            import_kernels(kernels)
        if dask_client() is not None:
            stack.enter_context(joblib.parallel_config(backend="sequential"))
        stack.enter_context(sklearn.config_context(**config))
        stack.enter_context(cancelled_by(crew.cancelled))
        checkpoint()
        return function(data, item.content)


class Jobs:
    """A context in which `map` calls ``function(shared, item)`` for many items.

    On Dask, ``shared`` is sent once, and the scheduler keeps it for workers that join or take over.
    """

    def __init__(self, shared: Any, n_jobs: int | None, prefer: str = "threads") -> None:
        self._shared: Any = _Parcel((shared, sklearn.get_config(), export_kernels(), os.getpid()))
        self._options = {"n_jobs": n_jobs, "prefer": prefer, "batch_size": 1}
        self._crew = _Crew()
        self._outputs: Any = None

    def __enter__(self) -> Jobs:
        if (client := dask_client()) is not None and self._options["n_jobs"] != 1:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._shared = client.submit(_keep, self._shared, pure=False)
        return self

    @property
    def in_parallel(self) -> bool:
        """Whether more than one job runs at a time."""
        n_jobs = joblib.Parallel(**self._options).n_jobs
        return n_jobs != 1 and joblib.effective_n_jobs(n_jobs) != 1

    def map(self, function: Callable, items: Iterable[Any]) -> Iterator[Any]:
        """Yield the results in order."""
        calls = (
            joblib.delayed(_run)(function, self._shared, _Parcel(item), self._crew)
            for item in items
        )
        if not self.in_parallel:
            self._shared = _local(self._shared)
        self._outputs = joblib.Parallel(return_as="generator", **self._options)(calls)
        return self._outputs

    def __exit__(self, *error: object) -> None:
        self._crew.cancelled.set()
        if self._outputs is not None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*tasks", UserWarning)
                self._outputs.close()
        for thread in list(self._crew.threads):
            if type(thread).__name__ == "DummyProcess":  # joblib ends these, but does not wait
                thread.join()


def _local(shared: Any) -> _Parcel:
    """With one job at a time joblib runs it here, where a Dask future has to be fetched."""
    return shared if isinstance(shared, _Parcel) else shared.result()
