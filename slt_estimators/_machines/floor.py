"""The floor under every learned machine: no fit strays further than unseen rows bear out.

With many scales to choose, some kernel explains a little of any few rows, and the evidence cannot
see that. So folds learn the kernel again, and the rows that they lack choose a factor on it. The
smaller that is, the nearer the fit stays to the best constant.
"""

from __future__ import annotations

import numpy as np

from .._learning.reading import ReadTable
from .._problems.rows.targets import Amounts, Labels, Targets
from .folds import is_flattered, observations

#: Fewer rows than this for each feature leave a regression in doubt.
_ROWS_PER_FEATURE = 10
#: The first number of rows is too few for any table, and the second enough. On 25 to 350 rows of 13
#: tables, the floor lowered ridge regression's squared error by 2 to 4%.
_FEW_ROWS = (400, 800)
#: Fewer events than this leave doubt, as do fewer rows outside a classifier's commonest class.
_FEW_EVENTS = 50
#: The factors that are tried. The last leaves a constant, though its rows can still be ranked.
FACTORS = (1.0, 1 / 2, 1 / 4, 1 / 16, 1 / 64, 1e-4)
#: A regressor whose whole kernel has less than this share of a constant's loss on unseen rows needs
#: no floor. In about 100 such fits on few rows, a smaller factor only followed the odd outlier, and
#: raised the squared error by 4 to 18%.
_BEYOND_DOUBT = 1 / 3
#: Each factor is charged this many standard errors of its gain over the constant.
_CHARGE_FOR_LEAVING_CONSTANT = 0.5
#: On fewer rows than this a standard error is itself in doubt, so that charge grows in proportion.
_ROWS_FOR_AN_ERROR = 25
#: Each is also charged this many of its gain over the whole kernel, which has had more rows.
_CHARGE_FOR_SHRINKING = 0.25
#: A smaller factor wins if it is behind the best by at most this many standard errors of the gain
#: over the constant. That allowance soon fades beyond `_ROWS_FOR_AN_ERROR`. On 15 and 30 rows of
#: five tables, it cut the worst loss from 1.8 times a constant's to 1.2, and cost 1% in the mean.
_TIE = 0.25


def leaves_doubt(read: ReadTable, targets: Targets) -> bool:
    """Whether the rows or the events are so few that a learned kernel may do worse than none.

    Thousands of rows with few events leave none: the prior then keeps the kernel small by itself.
    """
    if not is_flattered(read, targets):
        return False
    merged, counts = observations(read, targets)
    y = targets.y[merged.index]
    if isinstance(targets, Labels):
        return bool(counts.sum() - np.bincount(y, counts).max() < _FEW_EVENTS)
    if isinstance(targets, Amounts):  # one large claim counts as few events, as in Kish's formula
        amounts = merged.weight * y[:, 0] / y.max()
        if amounts.sum() ** 2 < _FEW_EVENTS * (amounts**2 / counts).sum():
            return True
    n_features = read.training.X.shape[1]
    return bool(counts.sum() < np.clip(_ROWS_PER_FEATURE * n_features, *_FEW_ROWS))


def choose_shrinkage(unseen_losses: np.ndarray, read: ReadTable, targets: Targets) -> float:
    """Return the factor on the kernel, given each row's out-of-fold loss at each of `FACTORS`.

    A regressor's losses are in units of the best constant's.
    """
    merged, counts = observations(read, targets)
    shares = merged.weight * targets.row_factors[merged.index]
    shares /= shares.sum()
    losses = unseen_losses[:, merged.index]
    if not isinstance(targets, Labels) and losses[0] @ shares < _BEYOND_DOUBT:
        return 1.0

    def standard_errors(rival: np.ndarray) -> np.ndarray:
        gains = rival - losses
        return np.sqrt((gains - (gains @ shares)[:, None]) ** 2 @ (shares**2 / counts))

    costs = losses @ shares
    doubt = _ROWS_FOR_AN_ERROR / counts.sum()
    over_constant = standard_errors(losses[-1])
    costs += _CHARGE_FOR_LEAVING_CONSTANT * max(doubt, 1) * over_constant
    costs += _CHARGE_FOR_SHRINKING * standard_errors(losses[0])
    best = costs.argmin()
    ties = costs <= costs[best] + _TIE * min(doubt, 1) ** 2 * over_constant[best]
    return FACTORS[int(np.flatnonzero(ties).max(initial=best))]
