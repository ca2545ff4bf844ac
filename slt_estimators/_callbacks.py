"""All use of ``sklearn.callback``, which is experimental, and absent before scikit-learn 1.9."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sklearn import get_config
from sklearn.base import BaseEstimator

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """This scikit-learn has no callbacks."""

    def with_callbacks(method: Callable) -> Callable:
        return method


__all__ = ["CallbackSupportMixin", "Callbacks", "callbacks_of", "with_callbacks"]


class Callbacks:
    """The root task of one fit. Its subtasks are the solver's rounds, or a search's candidates."""

    def __init__(self, estimator: BaseEstimator, X: object, y: object, weight: object) -> None:
        self.root = estimator._init_callback_context(max_subtasks=None)
        self.arguments = {"estimator": estimator, "X": X, "y": y}
        if weight is not None and not get_config()["enable_metadata_routing"]:
            self.arguments["metadata"] = {"sample_weight": weight}
        self.root.call_on_fit_task_begin(**self.arguments)

    def step(self, name: str) -> bool:
        """Announce a finished subtask, and return whether a callback asks to stop."""
        task = self.root.subcontext(task_name=name)
        task.call_on_fit_task_begin(**self.arguments)
        return bool(task.call_on_fit_task_end(**self.arguments))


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
    callbacks.root.call_on_fit_task_end(**callbacks.arguments, reconstruction_attributes={})
