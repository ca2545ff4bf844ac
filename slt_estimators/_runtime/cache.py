"""What a fitted model keeps from one prediction to the next.

It is kept beside the model and not in it: ``predict`` may not change a model, and a saved one
should not grow by the square of its rows. A cache goes with its model, or to make room.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import cast
from weakref import WeakKeyDictionary

from .._typing import Result

_caches: WeakKeyDictionary[object, Cache] = WeakKeyDictionary()


@dataclass
class Cache:
    """The cache of one fit. Threads may share it: at worst, two of them make the same value.

    Attributes
    ----------
    settings : object
        The model's parameters that the values depend on.
    budget : float
        The cache is dropped when it and those used since take more bytes than this.
    """

    settings: object
    budget: float
    n_bytes: float = 0.0
    last_used: float = 0.0
    _kept: dict[Hashable, object] = field(default_factory=dict)

    def get(
        self,
        key: Hashable,
        make: Callable[[], Result],
        size_of: Callable[[Result], float],
        share: float = math.inf,
    ) -> Result:
        """Return a value. A new one is kept if the cache then fits in this share of its budget."""
        if key in self._kept:
            return cast(Result, self._kept[key])
        value = make()
        if self.n_bytes + size_of(value) <= share * self.budget:
            self._kept[key] = value
            self.n_bytes += size_of(value)
            _make_room(self)
        return value


def cache_of(model: object, settings: object, budget: float) -> Cache:
    cache = _caches.get(model)
    if cache is None or cache.settings != settings:
        cache = _caches[model] = Cache(settings, budget)
    cache.last_used = time.perf_counter()
    return cache


def drop_cache(model: object) -> None:
    _caches.pop(model, None)


def _make_room(grown: Cache) -> None:
    # Other threads add and drop caches meanwhile. Only ``keyrefs`` lists the keys in one step.
    models = [model for reference in _caches.keyrefs() if (model := reference()) is not None]
    pairs = [(model, cache) for model in models if (cache := _caches.get(model)) is not None]
    n_bytes = 0.0
    for model, cache in sorted(pairs, key=lambda pair: -pair[1].last_used):
        n_bytes += cache.n_bytes
        if n_bytes > cache.budget and cache is not grown:
            drop_cache(model)
