"""Fitted state: replaced whole or not at all, and saved with a format version."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from sklearn.base import BaseEstimator

from ._lazy import cached_property

#: The version of this release.
VERSION = "2.0.0"
#: The format that this release writes.
FORMAT_VERSION = 5
#: The last format in which only estimators named their version.
_UNNAMED_VERSION = 2

#: Each brings an object up to date in place, given the format that it was saved in. `_old_formats`
#: adds its own when the package is imported.
MIGRATIONS: list[Callable[[Versioned, int], None]] = []


class Versioned:
    """An object whose saved state names its format. Every class that is saved is one.

    A change to what is saved must raise `FORMAT_VERSION`, and add a step to `_old_formats`. So
    must a change to a constant that its answers depend on, which is why such values are saved.
    """

    def __getstate__(self) -> dict[str, Any]:
        """What is cached is made again on first use."""
        state = cast(dict | None, super().__getstate__()) or {}
        kept = {
            name: value
            for name, value in state.items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
        return {**kept, "_format_version": FORMAT_VERSION, "_release": VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version", _UNNAMED_VERSION)
        release = state.pop("_release", "")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved by slt_estimators {release}, in format "
                f"{version}. This is {VERSION}, which reads formats up to {FORMAT_VERSION}. "
                f"Upgrade slt_estimators to {release} or later."
            )
        self._restore(state)
        for migrate in MIGRATIONS if version < FORMAT_VERSION else ():
            migrate(self, version)

    def _restore(self, state: dict[str, object]) -> None:
        vars(self).update(state)


class VersionedEstimator(Versioned, BaseEstimator):
    """A `Versioned` estimator, whose fitted attributes change together."""

    #: Fitted attributes whose names do not end in an underscore.
    _private_state: tuple[str, ...] = ()

    def _restore(self, state: dict[str, object]) -> None:
        BaseEstimator.__setstate__(self, state)

    def _keep_arguments(self, arguments: dict[str, object]) -> None:
        """Store the constructor's arguments under their own names."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]

    def _forget(self) -> None:
        """Drop every fitted attribute."""
        attributes = self.__dict__
        for name in [each for each in attributes if each[-1] == "_"] + [*self._private_state]:
            attributes.pop(name, None)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Restore the present attributes if the body fails or is interrupted."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
