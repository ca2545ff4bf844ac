"""All use of ``sklearn.callback``, which is experimental, and absent before scikit-learn 1.9."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
