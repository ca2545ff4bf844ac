"""The factors behind ``return_std``, kept from one call to the next.

They are kept beside the models and not in them: ``predict`` may not change a model, and a saved one
should not grow by the square of its rows. A factor goes when its model does, or to make room.
"""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

from sklearn.base import BaseEstimator

from .._problems.bases.interface import SavedSystem
from .._problems.losses.smoother import Smoother

#: In the order of their last use, each after the settings that it was made with.
_kept: WeakKeyDictionary[BaseEstimator, tuple[object, Smoother]] = WeakKeyDictionary()


def remembered(
    model: BaseEstimator,
    system: SavedSystem,
    settings: object,
    make: Callable[[], Smoother],
    budget: float,
) -> Smoother:
    """Return the model's smoother. Those of all models together stay within ``budget``."""
    last_settings, smoother = _kept.pop(model, (None, None))
    if smoother is None or smoother.system is not system or last_settings != settings:
        smoother = make()
        _make_room(budget - smoother.n_bytes)
    _kept[model] = (settings, smoother)
    return smoother


def _make_room(n_bytes: float) -> None:
    """Drop the least recently used, until the rest take at most so many bytes."""
    for reference in reversed(_kept.keyrefs()):  # a copy, which other threads cannot change
        if (model := reference()) is not None and (entry := _kept.get(model)) is not None:
            n_bytes -= entry[1].n_bytes
            if n_bytes < 0:
                _kept.pop(model, None)
