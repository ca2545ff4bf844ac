"""All that only opens the files of earlier releases. No other part of the package uses it.

Importing it registers the migrations, and the old paths of the saved classes that have moved.
pickle and skops name a class by its module, and look that up in ``sys.modules``.
"""

import sys
from importlib import import_module

from .._state import MIGRATIONS
from .migrations import migrate

#: From each module of the past to the one that has its saved classes today.
_MOVED = {
    "_meta.blend": "_families.blend",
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

MIGRATIONS.append(migrate)
for old, new in _MOVED.items():
    sys.modules[f"slt_estimators.{old}"] = import_module(f"slt_estimators.{new}")
