"""How many labellings a class of models can produce."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln
from sklearn.utils import check_array

from .._checks import check_integer, check_positive, invalid_parameter
from .._gram.evaluators import LookUpEvaluator
from .._gram.matrix import Gram
from .._runtime.memory import budget_of
from .._runtime.threads import thread_pool
from .._solvers.svm.enclosing_ball import squared_radius
from .._typing import ArrayLike
from ..kernels._adapters import PrecomputedKernel


def linear_vc_dimension(n_features: int) -> int:
    """Return ``d + 1``, the VC dimension of half-spaces with an intercept."""
    return polynomial_vc_dimension(n_features, 1)


def polynomial_vc_dimension(n_features: int, degree: int, *, homogeneous: bool = False) -> int:
    """Return ``binom(d + q, q)``, the VC dimension of the signs of polynomials of degree q.

    ``homogeneous`` gives the bound ``binom(d + q - 1, q) + 1`` for a kernel with ``coef0=0`` and an
    intercept.
    """
    check_integer("n_features", n_features, 1)
    check_integer("degree", degree, 0)
    return math.comb(int(n_features + degree) - homogeneous, int(degree)) + homogeneous


def enclosing_radius(gram: ArrayLike) -> float:
    """Return the radius of the smallest ball that holds a Gram matrix's rows in feature space."""
    matrix = check_array(gram, dtype=np.float64, input_name="gram")
    if matrix.shape[0] != matrix.shape[1]:
        raise invalid_parameter("The shape of gram", matrix.shape, "square")
    evaluator = LookUpEvaluator(PrecomputedKernel())
    with thread_pool(None):
        return squared_radius(Gram(evaluator, evaluator.prepare(matrix), budget_of(1024))) ** 0.5


def radius_margin_dimension(radius: float, norm: float, dimension: float = math.inf) -> float:
    """Return Vapnik's ``min(ceil(radius^2 norm^2), dimension) + 1``. An estimate, not a bound.

    The theorem is for a ball and a margin that are fixed in advance. Pair the result with the share
    of rows inside the margin, not with the error rate.
    """
    check_positive("radius", radius, or_zero=True)
    check_positive("norm", norm, or_zero=True)
    return min(math.ceil((radius * norm) ** 2), dimension) + 1


def tree_log_growth(n_leaves: int, n_features: int, n_samples: int, n_classes: int = 2) -> float:
    """Bound the log of the labellings of 2n points by axis-parallel trees with L leaves.

    ``ln Catalan(L - 1) + (L - 1) ln(d (2n + 1)) + L ln k`` counts shapes, splits and labels. If L
    is read from a fitted tree, multiply ``n_candidates`` by ``L (L + 1)``.
    """
    for name, value in dict(locals()).items():
        check_integer(name, value, 1)
    splits = n_leaves - 1
    shapes = gammaln(2 * splits + 1) - gammaln(splits + 1) - gammaln(splits + 2)
    return float(
        shapes
        + splits * math.log(n_features * (2 * n_samples + 1))
        + n_leaves * math.log(n_classes)
    )


def relu_log_growth(layer_sizes: Sequence[int], n_samples: int) -> float:
    """Bound the log of the labellings of 2n points by a ReLU network with one output.

    ``sum_i ln 2 + W_i ln(2e 2n u_i i / W_i)``, where layer i has u_i units and the first i layers
    have W_i weights and biases (Bartlett, Harvey, Liaw and Mehrabian 2019). Infinite if the network
    has more than 2n of them.

    Parameters
    ----------
    layer_sizes : sequence of int
        The number of inputs, the hidden layers' units, and 1.
    n_samples : int
    """
    check_integer("n_samples", n_samples, 1)
    sizes = np.asarray(layer_sizes, dtype=float)
    if sizes.ndim != 1 or len(sizes) < 2 or sizes[-1] != 1 or sizes.min() < 1:
        raise invalid_parameter(
            "layer_sizes", layer_sizes, "the inputs, the hidden layers' sizes, and 1"
        )
    weights = np.cumsum((sizes[:-1] + 1) * sizes[1:])
    depth = np.arange(1, len(sizes))
    if weights[-1] > 2 * n_samples:
        return math.inf
    return float(
        (math.log(2) + weights * np.log(4 * math.e * n_samples * sizes[1:] * depth / weights)).sum()
    )
