"""Attributes that are computed on first use."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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


__all__ = ["cached_property"]
