"""Weigh a learned kernel against the chance that the targets are pure noise.

With many scales to choose, some kernel explains a little of any few rows. The evidence cannot see
that, since it is a density for one kernel.
"""

from __future__ import annotations

import math

from scipy.special import expit

from .evidence import Evidence, of_noise

#: Signal and noise are equally likely at a gain in log posterior of this times ln n. In
#: simulations from 20 to 700 rows, pure noise gained less in about 19 tables of 20.
_EVEN_GAIN = 1.25


def shrinkage(evidence: Evidence, strength: float, prior_cost: float) -> float:
    """Return the factor on the kernel that keeps only the expected share of its signal."""
    seen = evidence.seen
    gain = strength * (of_noise(seen) - evidence.value) - prior_cost
    belief = float(expit(gain - _EVEN_GAIN * math.log(len(seen.Y))))
    return belief / (1 + (1 - belief) * evidence.signal_variance())
