"""From a machine's parameters and its training rows to a basis.

What ``n_centers="auto"`` takes depends on the number of rows and on the parameters alone.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from sklearn.utils import check_random_state

from ..._checks import invalid_parameter, is_integer
from ..._gram.features import linear_features
from ..._runtime.memory import MAIN_SHARE, TooLargeError, require, require_result
from ..._solvers.ridge.moments import Moments
from ..._typing import ArrayLike, KernelFunction, Seed
from ...kernels._base import Kernel
from ...kernels._registry import resolve_kernel, takes_gamma
from ..rows.training import TrainingSet, variances
from .centres import Centres, CentresBasis
from .exact import ExactBasis, PrecomputedBasis
from .interface import Basis
from .leaves import LeavesBasis
from .ramps import Constraints

#: The most rows for an exact fit that has a coefficient for each. Its time grows as their cube.
_MOST_DENSE_ROWS = 10_000
#: An SVM is exact on this many rows, and on more if few are support vectors. See `SizedProblem`.
MOST_SVM_ROWS = 50_000
#: A fit that is not exact uses this many centres.
_CENTRES = 1000
#: It uses fewer, down to this many, if that lets their features be stored in memory.
_FEWEST_CENTRES = 500
#: A fit on m centres holds this many matrices of m by m.
MATRICES_OF_CENTRES = 6

#: Just past the last exact fit, a leaf has this share of the rows. The fit then costs about as much
#: as that one, and is nearly as good.
_FIRST_LEAF_SHARE = 0.6

#: With more rows the leaves shrink, down to this size. The time for each row grows as the square of
#: a leaf's size, and on many rows larger leaves gain little accuracy.
_FEWEST_LEAF_ROWS = 2000


def leaf_rows(n_rows: int, n_bytes: float, is_rough: bool) -> int:
    """Return the size of the leaves, for a fit that has a coefficient for every row.

    What centres miss of a rough kernel, such as a learned one, is so local that small leaves do.
    """
    if is_rough:
        return _FEWEST_LEAF_ROWS
    most_exact = min(_MOST_DENSE_ROWS, math.sqrt(MAIN_SHARE * n_bytes / 8))
    return max(int(_FIRST_LEAF_SHARE * most_exact**2 / n_rows), _FEWEST_LEAF_ROWS)


def automatic_centres(
    n_rows: int, n_bytes: float, is_dense: bool, stores_features: bool
) -> int | None:
    """Return the number of centres, or None for an exact fit.

    Parameters
    ----------
    n_rows : int
    n_bytes : float
        ``cache_size``. The memory that is free would change from one run to the next.
    is_dense : bool
        Whether an exact fit has a coefficient for every row.
    stores_features : bool
        Whether the solver passes over the rows many times, and is far faster if they are stored.
    """
    that_fit = MAIN_SHARE * n_bytes / (8 * n_rows)
    if n_rows <= (min(_MOST_DENSE_ROWS, that_fit) if is_dense else MOST_SVM_ROWS):
        return None
    wanted = that_fit if stores_features and _FEWEST_CENTRES <= that_fit < _CENTRES else _CENTRES
    affordable = (MAIN_SHARE * n_bytes / (8 * MATRICES_OF_CENTRES)) ** 0.5
    return max(int(min(wanted, affordable)), 1)


#: An exact fit holds X this many times: as it is, shifted, and again as support vectors.
_COPIES_OF_X = 3
#: An exact fit of more rows than this is refused. One pass over their Gram matrix would take
#: minutes, and a fit takes many passes.
MOST_EXACT_ROWS = 500_000


@dataclass(frozen=True)
class BasisSpec:
    """The parameters of a machine that define its space of functions, and its limits.

    Attributes
    ----------
    allowance : float
        ``cache_size``, in bytes. Any size that bears on the answer follows from this alone.
    budget : float
        The same, or less if memory is short. It may only shrink a cache, or refuse the work.
    may_take_long : bool
        Whether an exact fit may have any number of rows.
    leaf_rows : int
        The size of the leaves that are to follow the centres, or 0 for none.
    may_sample : bool
        Whether an exact fit on some of the rows may take the place of the centres.
    constraints : Constraints or None
        The features in which f must be monotone.
    """

    kernel: str | Kernel | KernelFunction
    gamma: str | ArrayLike | None
    degree: int
    coef0: float
    allowance: float
    budget: float
    may_take_long: bool
    has_intercept: bool = True
    n_centers: int | ArrayLike | None = None
    random_state: Seed = None
    leaf_rows: int = 0
    may_sample: bool = False
    constraints: Constraints | None = None

    def draw_seed(self) -> int:
        if self.random_state is None:
            return 0
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def shuffled(self, training: TrainingSet) -> np.ndarray:
        """Return a random number for each row. Equal rows get equal ones, in any order."""
        odd = np.random.default_rng(self.draw_seed()).integers(2**63, dtype=np.uint64) | np.uint64(
            1
        )
        return (training.keys + np.uint64(1)) * odd

    def require_memory(self, training: TrainingSet) -> None:
        """Refuse a fit that cannot be held, before any work is done on the rows."""
        if self.n_centers is not None:
            asked = self.n_centers
            count = min(int(asked), training.n) if is_integer(asked) else np.size(asked)
            n_bytes = MATRICES_OF_CENTRES * 8 * count**2
            advice = "Lower n_centers or raise cache_size."
            require(n_bytes, self.budget, f"A fit with n_centers={count:,}", advice)
        elif not training.is_gram and training.X.dtype != object:
            n_bytes = _COPIES_OF_X * 8 * training.X.size
            advice = "Set n_centers to 'auto' or a number, which reads X in blocks."
            require_result(n_bytes, "An exact fit, which copies X,", advice)

    def make_basis(
        self,
        training: TrainingSet,
        index: np.ndarray,
        weight: np.ndarray,
        labels: np.ndarray | None = None,
    ) -> Basis:
        """Return the basis for a problem.

        Parameters
        ----------
        training : TrainingSet
        index, weight : ndarray of shape (m,)
            The problem's rows among the caller's n, and their weights.
        labels : ndarray of shape (n,), optional
            Class numbers, by which centres are grouped.
        """
        kernel = self.make_kernel(training, index, weight)
        exact = self._exact_basis(kernel, training, index)
        if self.n_centers is None:
            self._require_time(exact)
            return exact
        support = self._choose_centres(self.n_centers, training)
        if labels is not None:
            support = support[labels[support].argsort(kind="stable")]
        centres = Centres.among(exact, support)
        if self.leaf_rows:
            return LeavesBasis(exact, centres, self.leaf_rows, self.allowance)
        return CentresBasis(exact, centres)

    def _require_time(self, exact: ExactBasis) -> None:
        n = len(exact.index)
        if n <= MOST_EXACT_ROWS or self.may_take_long:
            return
        if linear_features(exact.evaluator, exact.points, self.budget) is None:
            raise TooLargeError(
                f"An exact fit of {n:,} distinct rows is past the limit of {MOST_EXACT_ROWS:,}: "
                "its time grows at least as the square of the rows. Set n_centers='auto', or "
                "pass max_iter=-1 to lift the limit."
            )

    def continue_basis(self, training: TrainingSet, centres: Centres, seen: Moments) -> Basis:
        """Return the basis of an earlier fit on centres, seen from new rows."""
        exact = self._exact_basis(centres.kernel, training, np.flatnonzero(training.weight))
        return CentresBasis(exact, centres, seen)

    def _exact_basis(self, kernel: Kernel, training: TrainingSet, index: np.ndarray) -> ExactBasis:
        kind = PrecomputedBasis if training.is_gram else ExactBasis
        return kind(kernel, training, index, self.budget, self.has_intercept)

    def make_kernel(self, training: TrainingSet, index: np.ndarray, weight: np.ndarray) -> Kernel:
        gamma = self.gamma
        if takes_gamma(self.kernel) and (gamma is None or isinstance(gamma, str)):
            gamma = named_gamma(gamma, training, index, weight)
        return resolve_kernel(self.kernel, gamma=gamma, degree=self.degree, coef0=self.coef0)

    def _choose_centres(self, n_centers: int | ArrayLike, training: TrainingSet) -> np.ndarray:
        """Return the rows named, or a draw from the distinct rows that have weight."""
        if is_integer(n_centers):
            rows = np.flatnonzero(training.weight)
            return rows[np.unique(self.shuffled(training)[rows], return_index=True)[1][:n_centers]]
        rows = np.array(n_centers)
        if rows.min() < 0 or rows.max() >= training.n:
            expected = f"indices of rows, from 0 to {training.n - 1}"
            raise invalid_parameter("n_centers", n_centers, expected)
        return rows.astype(np.intp)


def named_gamma(
    name: str | None, training: TrainingSet, index: np.ndarray, weight: np.ndarray
) -> float:
    if training.X.dtype == object:
        raise ValueError(f"gamma={name!r} needs numeric features. Give gamma a number.")
    if name not in ("scale", "variance"):
        return 1 / training.X.shape[1]
    of_columns, of_entries = variances(training.X, index, weight)
    return 1 / ((of_entries if name == "scale" else of_columns) or 1.0)
