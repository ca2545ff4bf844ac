"""The settings of learning. They were chosen by test error on about 35 public tables."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """How freely a kernel may adapt to its targets.

    Attributes
    ----------
    spread : float
        The prior's standard deviation of a feature's log scale, among those of its kind.
    tails : float
        The prior's degrees of freedom. Few let a handful of columns stand far out from the rest.
    largest_amplitude : float
        Of a term, in units of the noise, or of the log odds.
    smooth_share : float
        The smooth term's amplitude at the start, beside the isotropic term's.
    rough_amplitude : float
        The most that the rough term starts with.
    rough_distance : float
        The mean distance between two rows in the rough term, at the start.
    first_amplitude : float
        The terms' amplitude at the start, as a multiple of what least squares finds.
    linear_amplitude : float
        The least that the linear term of a wide table starts with, if least squares finds no noise
        beside it. Such classes do best with a hard margin, and the evidence is too flat to climb
        that far.
    near_share : float
        The share of a batch's rows that are neighbours.
    n_neighbourhoods : int
        One shows the finest scales. Of several classes, it may hold too few.
    jitter : float
        Gradients are taken this many standard deviations away from the parameters, at random. That
        favours a wide peak of the evidence over one that owes its height to a few labels.
    amplitude_factor : float
        The factor on the learned amplitudes. The evidence suits the posterior's mean, but a
        machine finds its mode, which for classes has smaller log odds.
    """

    spread: float
    tails: float
    largest_amplitude: float
    smooth_share: float
    rough_amplitude: float
    rough_distance: float
    first_amplitude: float
    linear_amplitude: float
    near_share: float
    n_neighbourhoods: int
    jitter: float
    amplitude_factor: float


#: On a wide table, no term but the linear one has a larger amplitude than this. With more, a smooth
#: term can fit the rows as a polynomial does, and swing wildly at a new row that is unlike them.
_LARGEST_ON_WIDE = 300.0


def for_wide_table(recipe: Recipe) -> Recipe:
    return replace(recipe, largest_amplitude=min(recipe.largest_amplitude, _LARGEST_ON_WIDE))


#: The largest amplitude is that at which a Cholesky factor still has digits.
FOR_TARGETS = Recipe(
    spread=1.0,
    tails=math.inf,
    largest_amplitude=1e7,
    smooth_share=1.0,
    rough_amplitude=1.5,
    rough_distance=1.0,
    first_amplitude=1.0,
    linear_amplitude=0.0,
    near_share=0.5,
    n_neighbourhoods=1,
    jitter=0.0,
    amplitude_factor=1.0,
)

#: The amplitudes are variances of the log mean. Real effects are mostly within a factor of two.
FOR_AMOUNTS = replace(
    FOR_TARGETS, largest_amplitude=100.0, rough_amplitude=0.1, first_amplitude=0.3
)

#: Labels often turn on a handful of columns, so the prior has heavy tails.
#: Separable classes would drive the amplitudes up without end, at the cost of the scales.
FOR_TWO_CLASSES = Recipe(
    spread=1.25,
    tails=2.0,
    largest_amplitude=100.0,
    smooth_share=0.1,
    rough_amplitude=30.0,
    rough_distance=0.5,
    first_amplitude=3.0,
    linear_amplitude=5e8,
    near_share=1.0,
    n_neighbourhoods=1,
    jitter=0.7,
    amplitude_factor=2.0,
)

FOR_MORE_CLASSES = replace(
    FOR_TWO_CLASSES, smooth_share=0.3, n_neighbourhoods=16, amplitude_factor=3.0
)

#: Many classes are targets of 0 and 1, so their amplitudes are in units of the noise.
FOR_MANY_CLASSES = replace(
    FOR_MORE_CLASSES,
    spread=0.6,
    largest_amplitude=7.0,
    smooth_share=1.0,
    rough_amplitude=5.0,
    first_amplitude=1.0,
    linear_amplitude=0.0,
    near_share=0.5,
    n_neighbourhoods=4,
    jitter=0.0,
)
