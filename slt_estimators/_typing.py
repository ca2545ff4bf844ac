"""Names for the kinds of data that pass between layers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

#: Rows as a caller holds them: an array, a frame, a sparse matrix, or a list of any objects.
MatrixLike: TypeAlias = ArrayLike | sp.sparray | Sequence[object]

#: Validated rows: an array of numbers or of objects, or a CSR array in canonical form.
#: `LazyRows` may stand for an array of numbers that is only ever indexed by row.
Rows: TypeAlias = np.ndarray | sp.csr_array

Seed: TypeAlias = int | np.random.RandomState | None

#: ``k(A, B)``, which returns one value for each pair of rows.
KernelFunction: TypeAlias = Callable[..., ArrayLike]

Scorer: TypeAlias = Callable[..., float | Mapping[str, float]]
ScoringArgument: TypeAlias = str | Scorer | Collection[str] | Mapping[str, str | Scorer] | None

#: What goes into a function that is mapped or wrapped, and what comes out.
Item = TypeVar("Item")
Result = TypeVar("Result")

__all__ = [
    "ArrayLike",
    "Item",
    "KernelFunction",
    "MatrixLike",
    "Result",
    "Rows",
    "Scorer",
    "ScoringArgument",
    "Seed",
]
