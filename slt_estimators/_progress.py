"""Progress of a fit or a search, for the user and for scikit-learn's callbacks.

The user sees a bar on a terminal or in a notebook, and lines elsewhere. All use of
``sklearn.callback`` is here, since it is experimental, and absent before scikit-learn 1.9.
"""

from __future__ import annotations

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import get_routing_for_object

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """This scikit-learn has no callbacks."""

    def with_callbacks(method: Callable) -> Callable:
        return method


__all__ = ["CallbackSupportMixin", "Callbacks", "callbacks_of", "with_callbacks"]


def _may_pass_weights(estimator: BaseEstimator, hook: str) -> bool:
    """From scikit-learn 1.10, routing refuses weights that no callback has requested."""
    is_routed = hasattr(CallbackSupportMixin, "get_metadata_routing")
    if not (is_routed and get_config()["enable_metadata_routing"]):
        return True
    requests = map(get_routing_for_object, estimator._skl_callbacks)
    return any(request.consumes(hook, ["sample_weight"]) for request in requests)


class Callbacks:
    """The root task of one fit. Its subtasks are the solver's rounds, or a search's candidates."""

    def __init__(self, estimator: BaseEstimator, X: object, y: object, weight: object) -> None:
        self.root = estimator._init_callback_context(max_subtasks=None)

        def arguments_of(hook: str) -> dict[str, object]:
            arguments = {"estimator": estimator, "X": X, "y": y}
            if weight is not None and _may_pass_weights(estimator, hook):
                arguments["metadata"] = {"sample_weight": weight}
            return arguments

        self.at_begin = arguments_of("on_fit_task_begin")
        self.at_end = arguments_of("on_fit_task_end")
        self.root.call_on_fit_task_begin(**self.at_begin)

    def step(self, name: str) -> bool:
        """Announce a finished subtask, and return whether a callback asks to stop."""
        task = self.root.subcontext(task_name=name)
        task.call_on_fit_task_begin(**self.at_begin)
        return bool(task.call_on_fit_task_end(**self.at_end))


@contextmanager
def callbacks_of(
    estimator: BaseEstimator, X: object, y: object, weight: object
) -> Iterator[Callbacks | None]:
    """Run the body as the root task. The calling method must be decorated `with_callbacks`."""
    if not (getattr(estimator, "_skl_callbacks", None) and hasattr(estimator, "set_callbacks")):
        yield None
        return
    callbacks = Callbacks(estimator, X, y, weight)
    yield callbacks
    callbacks.root.call_on_fit_task_end(**callbacks.at_end, reconstruction_attributes={})


if TYPE_CHECKING:
    from tqdm import tqdm

#: Where progress is printed as lines, they come this far apart, so that a log stays short.
_SECONDS_BETWEEN_LINES = 2.0


def _open_bar(name: str) -> tqdm | None:
    if not (getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules):
        return None
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # tqdm would otherwise leave a thread running

    return Bar(total=1.0, desc=name, bar_format="{l_bar}{bar}| {elapsed}{postfix}", miniters=0)


class Progress:
    """Tells the user and the callbacks how far the work is. Any thread may call it."""

    def __init__(
        self, name: str = "", verbose: int = 0, callbacks: Callbacks | None = None
    ) -> None:
        self.name = name
        self.verbose = verbose
        self.callbacks = callbacks
        self.stopped = False
        self._bar = _open_bar(name) if verbose else None
        self._lock = threading.Lock()
        self._start = time.monotonic()
        self._printed = -math.inf
        self._note = ""
        self._widest = 0.0
        self._done = 0
        self._total = 1

    def set_total(self, total: int) -> None:
        """Count ``total`` pieces of work in all, instead of following one solver."""
        self._total = total

    def restart(self) -> None:
        """Count the pieces of work from 0 again."""
        self._done = 0

    def report(self, violation: float, tol: float) -> bool:
        """Report a solver's distance from its goal, or with ``tol=0`` the share of rows left."""
        with self._lock:
            if self.verbose and self._total == 1 and math.isfinite(violation):
                self._widest = max(self._widest, violation, 2 * tol)
                if tol:
                    closed = 1 - math.log(max(violation, tol) / tol) / math.log(self._widest / tol)
                    self._show(closed, f"gap {violation:.2g}, tol {tol:.2g}")
                else:
                    self._show(1 - violation, "reading rows")
            return self._notify("round")

    def learning(self, share_done: float) -> bool:
        """Report a step of learning the kernel."""
        with self._lock:
            if self.verbose:
                self._show(share_done, "learning the kernel")
            return self._notify("kernel step")

    def finished(self, task: str, count: int = 1) -> bool:
        """Report more pieces of work done."""
        with self._lock:
            self._done += count
            if self.verbose and self._total > 1:
                self._show(self._done / self._total, f"{self._done}/{self._total} {task}s")
            return self._notify(task)

    def _notify(self, task: str) -> bool:
        if self.callbacks is not None and not self.stopped:
            self.stopped = self.callbacks.step(task)
        return self.stopped

    def _show(self, share: float, note: str) -> None:
        self._note = note
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(min(max(share, 0), 1) - self._bar.n)
        elif time.monotonic() - self._printed >= _SECONDS_BETWEEN_LINES:
            self._print(f"{share:.0%}, {note}")

    def _print(self, text: str) -> None:
        self._printed = time.monotonic()
        print(f"[{self.name}] {text}, {self._printed - self._start:.1f} s", flush=True)

    def close(self, complete: bool) -> None:
        note = f"done, {self._note}" if self._total > 1 else "done"
        if self._bar is not None:
            if complete:
                self._show(1, note)
            self._bar.close()
        elif self.verbose and complete:
            self._print(note)


@contextmanager
def track(estimator: BaseEstimator, X: object, y: object, weight: object) -> Iterator[Progress]:
    """Follow one call of an estimator's ``fit``."""
    with callbacks_of(estimator, X, y, weight) as callbacks:
        progress = Progress(type(estimator).__name__, estimator.verbose, callbacks)
        complete = False
        try:
            yield progress
            complete = True
        finally:
            progress.close(complete)
