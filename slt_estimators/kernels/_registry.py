"""Names for kernels, and the reading of an estimator's ``kernel=`` argument."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cache

from sklearn.base import clone

from .._checks import invalid_parameter
from ._adapters import FunctionKernel, PrecomputedKernel
from ._base import Kernel
from ._coordinatewise import Chi2Kernel, IntersectionKernel, SplineKernel
from ._inner_product import (
    CosineKernel,
    LinearKernel,
    MercerKernel,
    PolynomialKernel,
    SigmoidKernel,
)
from ._learned import LearnedKernel
from ._radial import LaplacianKernel, MaternKernel, RBFKernel

_BUILT_IN: dict[str, type[Kernel]] = {
    "linear": LinearKernel,
    "poly": PolynomialKernel,
    "rbf": RBFKernel,
    "laplacian": LaplacianKernel,
    "matern": MaternKernel,
    "sigmoid": SigmoidKernel,
    "cosine": CosineKernel,
    "chi2": Chi2Kernel,
    "intersection": IntersectionKernel,
    "spline": SplineKernel,
    "mercer": MercerKernel,
    "learned": LearnedKernel,
}
_ALIASES: dict[str, type[Kernel]] = {
    "polynomial": PolynomialKernel,
    "precomputed": PrecomputedKernel,
}
_registered: dict[str, type[Kernel]] = {}


def register_kernel(name: str, kernel_class: type[Kernel]) -> None:
    """Make ``kernel=name`` available to every estimator.

    The estimator passes on its ``gamma``, ``degree`` and ``coef0`` to a class that takes them.

    Parameters
    ----------
    name : str
        Not the name of a built-in kernel. Registering a name again replaces it.
    kernel_class : subclass of Kernel
    """
    if not isinstance(name, str) or name in _BUILT_IN or name in _ALIASES:
        raise invalid_parameter("name", name, "a string that no built-in kernel uses")
    if not (isinstance(kernel_class, type) and issubclass(kernel_class, Kernel)):
        raise invalid_parameter(
            "kernel_class", kernel_class, "a subclass of slt_estimators.kernels.Kernel"
        )
    _registered[name] = kernel_class


def available_kernels() -> list[str]:
    """Return the names of the built-in and the registered kernels, sorted."""
    return sorted([*_BUILT_IN, *_registered])


def get_kernel(name: str, **params: object) -> Kernel:
    """Return the kernel that has this name, constructed with ``params``."""
    try:
        kernel = _look_up(name)(**params)
    except TypeError as error:
        raise ValueError(
            f"The kernel {name!r} takes the parameters {list(_parameters(name))}; got {params}."
        ) from error
    kernel._check()
    return kernel


class _BoundName(str):
    """A name that keeps a saved model's own class, though the registry gives it to another."""

    kernel_class: type[Kernel]


def saved_name(name: str, own_class: type[Kernel]) -> str:
    """Return ``kernel=`` for a model that is being opened. Only a free name is registered."""
    if _registered.setdefault(name, own_class) is own_class:
        return name
    bound = _BoundName(name)
    bound.kernel_class = own_class
    return bound


def kernel_class(name: object) -> type[Kernel] | None:
    """Return the class that has this name, if there is one."""
    if isinstance(name, _BoundName):
        return name.kernel_class
    if not isinstance(name, str):
        return None
    return _BUILT_IN.get(name) or _ALIASES.get(name) or _registered.get(name)


def _look_up(name: str) -> type[Kernel]:
    found = kernel_class(name)
    if found is None:
        raise ValueError(
            f"Unknown kernel {name!r}. Use one of {available_kernels()}, 'precomputed', a Kernel "
            "or a function. (In a grid that runs in other processes, give a registered kernel "
            "as an object.)"
        )
    return found


def _parameters(name: str) -> tuple[str, ...]:
    return _signature(_look_up(name).__init__)


@cache
def _signature(constructor: Callable) -> tuple[str, ...]:
    found = list(inspect.signature(constructor).parameters.values())[1:]
    return tuple(p.name for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))


def takes_gamma(kernel: object) -> bool:
    """Whether this ``kernel=`` argument reads the estimator's gamma."""
    return isinstance(kernel, str) and "gamma" in _parameters(kernel)


def resolve_kernel(kernel: object, **shared: object) -> Kernel:
    """Return a new `Kernel` for a ``kernel=`` argument, and the estimator's shared parameters."""
    if isinstance(kernel, str):
        return get_kernel(kernel, **{k: v for k, v in shared.items() if k in _parameters(kernel)})
    if isinstance(kernel, Kernel):
        kernel._check()
        return clone(kernel)
    if callable(kernel) and not isinstance(kernel, type):
        return FunctionKernel(clone(kernel) if hasattr(kernel, "get_params") else kernel)
    raise invalid_parameter(
        "kernel", kernel, "a name such as 'rbf', a Kernel object or a function k(A, B)"
    )


def export_kernels() -> dict[str, type[Kernel]]:
    """Return the user's registrations, to be sent to another process."""
    return dict(_registered)


def import_kernels(kernels: Mapping[str, type[Kernel]]) -> None:
    """Adopt registrations from another process."""
    _registered.update(kernels)
