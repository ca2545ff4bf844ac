"""The kernel interface, and the sums and products of kernels."""

from __future__ import annotations

import math
from abc import ABCMeta, abstractmethod
from numbers import Real
from typing import NamedTuple, cast

import numpy as np

from .._checks import check_positive
from .._native.operands import Factor
from .._state import VersionedEstimator
from .._typing import Rows
from ._rows import as_rows, count_rows


class Term(NamedTuple):
    """A weight times a product of kernels, each of which the compiled core knows."""

    weight: float
    parts: tuple[BuiltinKernel, ...]


class Kernel(VersionedEstimator, metaclass=ABCMeta):
    """Base class of kernels. A subclass needs only ``__call__``.

    As for any scikit-learn estimator, ``__init__`` stores its arguments under their own names.

    Attributes
    ----------
    positive_definite : bool or None
        True if every Gram matrix is positive semi-definite and the kernel does not depend on the
        training data. Certificates without held-out rows need that, so a subclass has to declare
        it. False flags an indefinite kernel; the default, None, means unknown.
    """

    @property
    def positive_definite(self) -> bool | None:
        return None

    @abstractmethod
    def __call__(self, A: Rows, B: Rows) -> np.ndarray:
        """Return the array of shape ``(len(A), len(B))`` that holds ``K(A[i], B[j])``."""

    def diag(self, A: Rows) -> np.ndarray:
        """Return ``K(a, a)`` for each row. Override it where there is a quicker way."""
        blocks = (A[start : start + 32] for start in range(0, count_rows(A), 32))
        return np.concatenate([np.asarray(self(block, block)).diagonal() for block in blocks])

    def __add__(self, other: object) -> Kernel:
        return self._combine(SumKernel, other)

    def __mul__(self, other: object) -> Kernel:
        return self._combine(ProductKernel, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def _combine(self, operation: type[_Combination], other: object) -> Kernel:
        if isinstance(other, Real):
            check_positive("A number combined with a kernel", other)
            other = ConstantKernel(cast(float, other))
        return operation(self, other) if isinstance(other, Kernel) else NotImplemented

    def _parts(self) -> list[Kernel]:
        """The kernels that this one combines, or itself."""
        return [self]

    def _terms(self) -> list[Term] | None:
        """The kernel as a sum of terms, if it is one."""
        return None

    def _check(self) -> None:
        """Raise a ValueError for a bad parameter."""

    def _dimension(self, n_features: int) -> float:
        """An upper bound on the dimension of the feature space."""
        return math.inf


class BuiltinKernel(Kernel):
    """A kernel on numbers, which checks its arguments and may run in several threads."""

    #: Whether the kernel is defined for non-negative input only.
    _non_negative = False
    #: Whether `_embed` changes the rows.
    _embeds = False

    @property
    def positive_definite(self) -> bool | None:
        return True if is_builtin(self) else None

    def __call__(self, A: Rows, B: Rows | None = None) -> np.ndarray:
        """Return the array that holds ``K(A[i], B[j])``. B defaults to A."""
        self._check()
        A = self._embed(self._read(A))
        B = A if B is None else self._embed(self._read(B))
        if A.shape[1] != B.shape[1]:
            raise ValueError(f"A has {A.shape[1]} features, but B has {B.shape[1]}.")
        return self._between(A, B)

    @abstractmethod
    def _between(self, A: Rows, B: Rows) -> np.ndarray:
        """The kernel matrix of embedded rows."""

    def _read(self, X: Rows) -> Rows:
        """Return the caller's rows as float64 features."""
        return as_rows(X)

    def _embed(self, X: Rows) -> Rows:
        """Map rows to the space in which `_between` and `_factor` work."""
        if self._non_negative and X.min() < 0:
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}, which compares "
                "histograms. Shift the features, for example with MinMaxScaler(clip=True)."
            )
        return X

    def _factor(self) -> Factor | None:
        """The kernel as the compiled core evaluates it, if it can."""
        return None

    def _factors(self, width: int) -> list[Factor]:
        """The factors whose product is the kernel, on embedded rows of this width."""
        factor = self._factor()
        assert factor is not None
        return [factor._replace(width=width)]

    def _terms(self) -> list[Term] | None:
        return [Term(1.0, (self,))] if is_builtin(self) and self._factor() else None


def is_builtin(kernel: Kernel) -> bool:
    """Whether all of the kernel is built in. A subclass that changes the values is not."""
    return all(type(part).__call__ is BuiltinKernel.__call__ for part in kernel._parts())


class ConstantKernel(Kernel):
    """``K(a, b) = value``: what a number becomes in a sum or a product."""

    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    @property
    def positive_definite(self) -> bool | None:
        return True

    def __call__(self, A: Rows, B: Rows) -> np.ndarray:
        return np.full((count_rows(A), count_rows(B)), float(self.value))

    def _parts(self) -> list[Kernel]:
        return []

    def _terms(self) -> list[Term] | None:
        return [Term(float(self.value), ())] if type(self) is ConstantKernel else None

    def _check(self) -> None:
        check_positive("value", self.value)

    def _dimension(self, n_features: int) -> float:
        return 1


class _Combination(Kernel):
    """Two kernels, ``k1`` and ``k2``, joined entry by entry."""

    _join: np.ufunc

    def __init__(self, k1: Kernel, k2: Kernel) -> None:
        self.k1 = k1
        self.k2 = k2

    @property
    def positive_definite(self) -> bool | None:
        flags = {self.k1.positive_definite, self.k2.positive_definite}
        return False if False in flags else None if None in flags else True

    def __call__(self, A: Rows, B: Rows | None = None) -> np.ndarray:
        B = A if B is None else B
        return self._join(self.k1(A, B), self.k2(A, B))

    def diag(self, A: Rows) -> np.ndarray:
        return self._join(self.k1.diag(A), self.k2.diag(A))

    def _parts(self) -> list[Kernel]:
        return self.k1._parts() + self.k2._parts()

    def _check(self) -> None:
        self.k1._check()
        self.k2._check()

    def _dimension(self, n_features: int) -> float:
        sizes = (float(kernel._dimension(n_features)) for kernel in (self.k1, self.k2))
        return float(self._join(*sizes))


class SumKernel(_Combination):
    """``k1 + k2``."""

    _join = np.add

    def _terms(self) -> list[Term] | None:
        left = self.k1._terms()
        right = self.k2._terms()
        return left + right if left and right and type(self) is SumKernel else None


class ProductKernel(_Combination):
    """``k1 * k2``."""

    _join = np.multiply

    def _terms(self) -> list[Term] | None:
        left = self.k1._terms()
        right = self.k2._terms()
        if not (left and right and type(self) is ProductKernel):
            return None
        return [Term(a.weight * b.weight, a.parts + b.parts) for a in left for b in right]
