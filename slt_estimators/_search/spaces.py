"""Search spaces for other tuning libraries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._checks import check_option
from .._machines.scales import Scales, gamma_parameter, is_homogeneous, measure_scales
from .sample import Sample
from .wrappers import fit_steps, take_apart


def _for_scipy(low: float, start: float, high: float) -> Any:
    from scipy.stats import loguniform

    return loguniform(low, high)


def _for_optuna(low: float, start: float, high: float) -> Any:
    from optuna.distributions import FloatDistribution

    return FloatDistribution(low, high, log=True)


def _for_flaml(low: float, start: float, high: float) -> Any:
    from flaml import tune

    return {"domain": tune.loguniform(low, high), "init_value": start}


_FORMATS: dict[str, Callable[[float, float, float], Any]] = {
    "scipy": _for_scipy,
    "optuna": _for_optuna,
    "flaml": _for_flaml,
}


def search_space(
    estimator: Any, X: Any = None, y: Any = None, *, library: str = "scipy"
) -> dict[str, Any]:
    """Return log-uniform ranges of a kernel machine's gamma, C or alpha, and epsilon.

    Parameters
    ----------
    estimator : estimator
        A kernel machine: alone, last in a pipeline, or inside ``TransformedTargetRegressor``.
    X, y : array-like, optional
        Training data, to put the ranges in its units. Without it they suit standardised data.
    library : {"scipy", "optuna", "flaml"}, default="scipy"
        Whose distributions to return. SciPy's serve ``RandomizedSearchCV``.

    Returns
    -------
    dict
        From each parameter's name in ``estimator.set_params`` to its distribution.

    Examples
    --------
    >>> from slt_estimators import EpsilonSVR, search_space
    >>> sorted(search_space(EpsilonSVR()))
    ['C', 'epsilon', 'gamma']
    """
    check_option("library", library, _FORMATS)
    layers, scales = take_apart(estimator), Scales()
    if (machine := layers.machine) is None:
        raise ValueError(
            f"search_space needs one of the three kernel machines; got {layers.model!r}."
        )
    if X is not None:
        scales = measure_scales(
            machine, *fit_steps(estimator, Sample(X, y, {}, {}, None, False))[1]
        )
    ranges = {}  # the natural value, and how many doublings to go below and above it
    if (name := gamma_parameter(machine)) and not is_homogeneous(machine):
        ranges[name] = scales.gamma, 7 if X is not None else 10, 4
    if machine._penalty == "alpha":
        ranges["alpha"] = scales.kernel / 8, 14, 7
    else:
        ranges["C"] = scales.target / scales.kernel, 4, 9
    if hasattr(machine, "epsilon"):
        ranges["epsilon"] = scales.target / 8, 4, 2
    return {
        layers.prefix + name: _FORMATS[library](value / 2**below, value, value * 2**above)
        for name, (value, below, above) in ranges.items()
    }
