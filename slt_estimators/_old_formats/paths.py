"""Where the saved classes that have moved are now.

pickle and skops name a class by its module, and look that up in ``sys.modules``.
"""

from __future__ import annotations

import sys
from functools import partial
from importlib import import_module
from types import ModuleType

#: From each module of the past to the one that has its saved classes today.
_MOVED = {
    "kernels._encoder": "_tables.encoder",
    "_problems.leaves": "_problems.functions.leaves",
    "_search.intervals.band": "_conformal.band",
    "_search.intervals.bands": "_conformal.bands",
    "_search.intervals.conformal": "_old_formats.intervals",
    "_search.intervals.local_features": "_conformal.local_features",
    "_search.intervals.local_scale": "_old_formats.intervals",
    "_search.intervals.scores": "_conformal.scores",
    "_search.intervals.sets": "_conformal.sets",
}


def _look_up(module: str, name: str) -> type:
    if name.startswith("_"):  # tools ask every module for names such as __file__
        raise AttributeError(name)
    return getattr(import_module(f"slt_estimators.{module}"), name)


def keep_old_paths() -> None:
    """Register a stand-in for each old module. It imports nothing until a class is asked for."""
    for old, new in _MOVED.items():
        stand_in = ModuleType(f"slt_estimators.{old}")
        vars(stand_in)["__getattr__"] = partial(_look_up, new)
        sys.modules[stand_in.__name__] = stand_in
