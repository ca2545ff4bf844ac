"""Attributes that are computed on first use, and rows that are computed when they are read."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """The standard one without its lock, which Python 3.11 shares among all instances.

        That would make fits in different threads wait for each other, and could hang a fork.
        """

        def __init__(self, method: Any) -> None:
            self.method = method
            self.__doc__ = method.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.method.__name__] = self.method(instance)
            return value


@dataclass(frozen=True)
class LazyRows:
    """Stands for a float64 matrix that may be too large to hold, and is read like a memory map.

    Attributes
    ----------
    shape : tuple of two ints
    read : callable
        From a slice or an array of indices to those rows.
    """

    shape: tuple[int, ...]
    read: Callable[[slice | np.ndarray], np.ndarray]
    dtype = np.dtype(float)
    ndim = 2

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.read(rows)

    def __array__(self, dtype: type | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


__all__ = ["LazyRows", "cached_property"]
