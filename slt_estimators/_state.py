"""Fitted state: replaced whole or not at all, and saved with a format version."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator

FORMAT_VERSION = 2


class VersionedEstimator(BaseEstimator):
    """An estimator whose saved state names its format.

    A change to what is saved must raise `FORMAT_VERSION`, and add a step to `_migrate`.
    """

    #: Fitted attributes whose names do not end in an underscore.
    _private_state: tuple[str, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, and this release of "
                f"slt_estimators reads formats up to {FORMAT_VERSION}. Upgrade slt_estimators."
            )
        super().__setstate__(state)
        self._migrate(version)

    def _migrate(self, version: int) -> None:
        """Bring attributes that were saved in this format up to date."""

    def _forget(self) -> None:
        """Drop every fitted attribute."""
        for name in list(vars(self)):
            if name.endswith("_") or name in self._private_state:
                delattr(self, name)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Restore the present attributes if the body fails or is interrupted."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
