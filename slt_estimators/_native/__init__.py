"""The hot loops. `core` is the compiled module, or its NumPy version where that was not built."""

import importlib
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import numpy_core as core
else:
    try:
        core = importlib.import_module(".compiled", __name__)
    except ImportError as error:
        from . import numpy_core as core

        warnings.warn(
            f"slt_estimators could not load its compiled core ({error}), and falls back on a "
            "much slower NumPy version. Reinstall it where a C compiler is available.",
            stacklevel=2,
        )

__all__ = ["core"]
