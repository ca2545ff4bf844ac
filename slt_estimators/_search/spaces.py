"""Search spaces for other tuning libraries."""

from __future__ import annotations

from collections.abc import Callable

from sklearn.base import BaseEstimator

from .._checks import check_option
from .._machines.scales import Scales
from .._pipelines.recorder import data_reaching
from .._pipelines.wrappers import find_machine
from .._samples.sample import Sample
from .._typing import ArrayLike, MatrixLike


def _for_scipy(low: float, start: float, high: float) -> object:
    from scipy.stats import loguniform

    return loguniform(low, high)


def _for_optuna(low: float, start: float, high: float) -> object:
    from optuna.distributions import FloatDistribution

    return FloatDistribution(low, high, log=True)


def _for_flaml(low: float, start: float, high: float) -> object:
    from flaml import tune

    return {"domain": tune.loguniform(low, high), "init_value": start}


_FORMATS: dict[str, Callable[[float, float, float], object]] = {
    "scipy": _for_scipy,
    "optuna": _for_optuna,
    "flaml": _for_flaml,
}


def search_space(
    estimator: BaseEstimator,
    X: MatrixLike | None = None,
    y: ArrayLike | None = None,
    *,
    library: str = "scipy",
) -> dict[str, object]:
    """Return log-uniform ranges of a kernel machine's gamma, C or alpha, and epsilon.

    Parameters
    ----------
    estimator : estimator
        A kernel machine, alone or within pipelines and other wrappers.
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
    try:
        prefix, machine = find_machine(estimator)
    except ValueError:
        message = f"search_space needs one kernel machine; got {estimator!r}."
        raise ValueError(message) from None
    scales = Scales()
    if X is not None:
        scales = machine.measure(*data_reaching(estimator, Sample(X, y)))
    axes = machine.spec.axes(scales)
    return {prefix + axis.name: _FORMATS[library](*axis.usual) for axis in axes if axis.usual}
