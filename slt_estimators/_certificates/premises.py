"""The allow-list of certificates.

A fit is described by *facts*, each of which falls under one `Case`. A kind of bound may be claimed
only if `ALLOWED` says yes in the row of every fact. A case that has no row allows nothing.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    """The columns of the table."""

    HELD_OUT = auto()
    #: It also needs a proved capacity, for which the search has its own list of models and steps.
    VC = auto()
    #: Rademacher and PAC-Bayes.
    MARGIN = auto()
    COMPRESSION = auto()


class Case(Enum):
    """The rows of the table."""

    #: A setting that bears on no premise, or only through the model that is returned.
    HARMLESS = auto()
    #: A time series, or a ``cv`` that may stand for one or for groups that were not passed.
    DEPENDENT_ROWS = auto()
    #: ``groups``. One held-out row of each group is an independent sample.
    GROUPED_ROWS = auto()
    #: Weights that are not all 1, under any name.
    WEIGHTED_ROWS = auto()
    #: A model, a wrapper or a parameter that nobody has vouched for. Subclasses are among these.
    UNLISTED = auto()
    #: Not a kernel machine.
    OTHER_MODEL = auto()
    #: A step before the model, or a transformer of y, that was fitted on the same rows.
    FITTED_STEP = auto()
    #: ``gamma="scale"`` or ``"variance"``, where the kernel reads it.
    GAMMA_FROM_DATA = auto()
    #: A built-in kernel that is not positive definite.
    INDEFINITE_KERNEL = auto()
    #: Precomputed, a function, or a caller's Mercer basis: it may have been made from these rows.
    UNKNOWN_KERNEL = auto()
    #: The support vectors alone would pose another problem, or give another solution.
    NOT_REBUILT_BY_SUPPORT = auto()
    #: A class whose rows count in the error, but not in the fit.
    IGNORED_CLASS = auto()
    #: ``predict`` is no longer the sign or the vote of f.
    MOVED_THRESHOLD = auto()


yes = True
no = False
# fmt: off
ALLOWED: dict[Case, tuple[bool, bool, bool, bool]] = {
    #                             held out  VC    margin  compression
    Case.HARMLESS:               (yes,      yes,  yes,    yes),
    Case.DEPENDENT_ROWS:         (no,       no,   no,     no),
    Case.GROUPED_ROWS:           (yes,      no,   no,     no),
    Case.WEIGHTED_ROWS:          (no,       no,   no,     no),
    Case.UNLISTED:               (yes,      no,   no,     no),
    Case.OTHER_MODEL:            (yes,      yes,  no,     no),
    Case.FITTED_STEP:            (yes,      yes,  no,     no),
    Case.GAMMA_FROM_DATA:        (yes,      yes,  no,     no),
    Case.INDEFINITE_KERNEL:      (yes,      yes,  no,     no),
    Case.UNKNOWN_KERNEL:         (yes,      no,   no,     no),
    Case.NOT_REBUILT_BY_SUPPORT: (yes,      yes,  yes,    no),
    Case.IGNORED_CLASS:          (yes,      yes,  no,     no),
    Case.MOVED_THRESHOLD:        (yes,      no,   no,     no),
}
# fmt: on


@dataclass(frozen=True)
class Fact:
    """Something that is true of a fit, and the words for it if it stands in a bound's way."""

    case: Case
    reason: str = ""

    def allows(self, kind: Kind) -> bool:
        return self.case in ALLOWED and ALLOWED[self.case][list(Kind).index(kind)]


WEIGHTED = Fact(
    Case.WEIGHTED_ROWS, "the bounds are for unweighted rows; fit without sample_weight to get one."
)
HARMLESS = Fact(Case.HARMLESS)


def obstacle(facts: Iterable[Fact], kind: Kind) -> Fact | None:
    """Return the first fact that does not allow this kind of bound."""
    return next((fact for fact in facts if not fact.allows(kind)), None)
