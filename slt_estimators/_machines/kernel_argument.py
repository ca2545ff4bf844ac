"""What follows from a machine's ``kernel=`` and ``gamma=``: for its axes, and for certificates."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from .._certificates.premises import HARMLESS, Case, Fact
from .._checks import check_integer, check_number, check_option, check_positive
from .._gram.evaluators import WIDEST_LINEAR
from .._problems.rows.training import TrainingSet
from .._tables.table import Table
from .._typing import ArrayLike, KernelFunction, MatrixLike, Rows
from ..kernels._adapters import frame_kernel
from ..kernels._base import ConstantKernel, Kernel, ProductKernel, SumKernel, is_builtin
from ..kernels._inner_product import CosineKernel, LinearKernel, MercerKernel, PolynomialKernel
from ..kernels._learned import LearnedKernel, TableKernel
from ..kernels._registry import export_kernels, kernel_class, resolve_kernel, takes_gamma
from ..kernels._rows import count_columns
from .scales import Scales, TypicalRows
from .spec import Axis, doublings, exponent

_NOT_KNOWN = "the kernel is not known to be positive definite and fixed in advance"
#: A learned kernel is in units of the noise, and C or alpha suit it as if it had this variance.
_LEARNED_SIZE = 8.0


@dataclass(frozen=True)
class KernelArgument:
    """The parameters that name a kernel, before any data is seen."""

    kernel: str | Kernel | KernelFunction
    gamma: str | ArrayLike | None
    degree: int
    coef0: float

    @property
    def kind(self) -> type[Kernel] | None:
        """The kernel's class. A function or an unknown name has none."""
        return type(self.kernel) if isinstance(self.kernel, Kernel) else kernel_class(self.kernel)

    @property
    def is_precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    @property
    def is_users_code(self) -> bool:
        """Whether the kernel may take any objects as rows, and holds the GIL."""
        if isinstance(self.kernel, str):
            return self.kernel in export_kernels()
        return not (isinstance(self.kernel, Kernel) and is_builtin(self.kernel))

    @property
    def is_fixed(self) -> bool:
        """Whether the kernel is the same whatever the training rows."""
        return not (self._measures_gamma or self.is_learned)

    @property
    def _measures_gamma(self) -> bool:
        return takes_gamma(self.kernel) and str(self.gamma) in ("scale", "variance")

    @property
    def is_learned(self) -> bool:
        """Whether ``fit`` learns it."""
        return issubclass(self.kind or Kernel, LearnedKernel)

    @property
    def reads_tables(self) -> bool:
        """Whether it takes words and missing values."""
        return self.is_learned or self.kind is TableKernel

    @property
    def needs_non_negative(self) -> bool:
        parts = self.kernel._parts() if isinstance(self.kernel, Kernel) else [self.kind]
        return any(getattr(part, "_non_negative", False) for part in parts)

    def check(self) -> None:
        if isinstance(self.gamma, str):
            check_option("gamma", self.gamma, ("scale", "auto", "variance"))
        elif self.gamma is not None:
            for value in np.ravel(np.asarray(self.gamma, dtype=object)):
                check_positive("gamma", value, or_zero=True)
        check_integer("degree", self.degree, 0)
        check_number("coef0", self.coef0)

    def for_input(self, X: MatrixLike, rows: Rows | Table) -> KernelArgument:
        """Return the argument with which a function gets frames, if X was one and it takes them."""
        if isinstance(rows, Table) or not self.is_users_code:
            return self
        return replace(self, kernel=frame_kernel(self.kernel, X, rows) or self.kernel)

    def resolve(self) -> Kernel:
        """Return a new kernel, with a stand-in for a gamma that takes data."""
        gamma = 1.0 if self.gamma is None or isinstance(self.gamma, str) else self.gamma
        return resolve_kernel(self.kernel, gamma=gamma, degree=self.degree, coef0=self.coef0)

    def dimension(self, n_features: int) -> float:
        """An upper bound on the dimension of the feature space."""
        try:
            return self.resolve()._dimension(n_features)
        except ValueError:  # a bad parameter, which the fit will report
            return math.inf

    def has_few_features(self, n_rows: int, n_features: int) -> bool:
        """Whether the solvers can work on explicit features, which are fewer than the rows."""
        return self.kind in (LinearKernel, CosineKernel, MercerKernel) and n_features < n_rows

    def is_linear_in_few(self, n_features: int) -> bool:
        """Whether an exact fit takes time linear in the rows."""
        return (
            self.kind in (LinearKernel, CosineKernel, MercerKernel) and n_features <= WIDEST_LINEAR
        )

    def _with_gamma(self, kernel: Kernel) -> dict[str, Kernel]:
        """Return each part that has one gamma, under the machine's name for that parameter."""
        if isinstance(self.kernel, str):
            parts = {"": kernel}
        else:
            parts = _named_parts("kernel__", kernel) if isinstance(self.kernel, Kernel) else {}
        return {
            f"{prefix}gamma": part
            for prefix, part in parts.items()
            if np.ndim(part.get_params(deep=False).get("gamma", [])) == 0
        }

    def measure(self, X: Rows | Table, weight: np.ndarray) -> Scales:
        """Return the scales that depend on X and the weights alone."""
        gammas = {}
        mean_weight = float(weight[weight > 0].mean())
        size = _LEARNED_SIZE / mean_weight
        if not isinstance(X, Table):
            rows = TypicalRows.of(TrainingSet(X, weight, self.is_precomputed))
            kernel = self.resolve()
            for name, part in self._with_gamma(kernel).items():
                gammas[name] = rows.natural_gamma(part)
                part.set_params(gamma=gammas[name])
            size = rows.kernel_variance(kernel)
        return Scales(
            gammas=gammas,
            kernel=size,
            weight=mean_weight,
            total_weight=float(weight.sum()),
            n_features=len(X.columns) if isinstance(X, Table) else count_columns(X),
        )

    def axes(self, scales: Scales) -> list[Axis]:
        """Each part's gamma, and the weight of each scaled term of a sum.

        The first gamma is searched together with the penalty, and the others one at a time.
        """
        kernel = self.resolve()
        axes: list[Axis] = []
        origin = -exponent(scales.n_features)
        for name, part in self._with_gamma(kernel).items():
            gamma = scales.gammas.get(name, 1 / scales.n_features)
            usual = doublings(gamma, below=7 if scales.gammas else 10, above=4)
            axis = Axis(name, exponent(gamma), origin, (-4, -2, 0, 2), reach=16, usual=usual)
            if part is kernel and isinstance(part, PolynomialKernel) and part.coef0 == 0:
                axis = replace(axis, reach=0, usual=None)  # it only scales K, as the penalty does
            axes.append(replace(axis, first_offsets=(0,), moves_alone=True) if axes else axis)
        for name, value in _weights_of_terms("kernel__", kernel).items():
            at = exponent(value)
            usual = doublings(value, below=6, above=6)
            axes.append(Axis(name, at, at, (0,), reach=16, usual=usual, moves_alone=True))
        return axes

    def facts(self, fitted: Kernel) -> dict[str, Fact]:
        """Return what these parameters mean for a certificate, given the kernel they made."""
        facts = dict.fromkeys(("gamma", "kernel", "degree", "coef0"), HARMLESS)
        if self._measures_gamma:
            reason = f"gamma={self.gamma!r} makes the kernel depend on the rows, unlike a number"
            facts["gamma"] = Fact(Case.GAMMA_FROM_DATA, reason)
        has_callers_basis = any(isinstance(part, MercerKernel) for part in fitted._parts())
        if any(isinstance(part, TableKernel) for part in fitted._parts()):
            facts["kernel"] = Fact(Case.UNKNOWN_KERNEL, "the kernel was learned from the data")
        elif has_callers_basis or fitted.positive_definite is None:
            facts["kernel"] = Fact(Case.UNKNOWN_KERNEL, _NOT_KNOWN)
        elif not fitted.positive_definite:
            facts["kernel"] = Fact(Case.INDEFINITE_KERNEL, _NOT_KNOWN)
        return facts


def has_white_noise(kernel: object) -> bool:
    """Whether this is a Gaussian process kernel that holds a ``WhiteKernel``."""
    if not hasattr(kernel, "requires_vector_input"):
        return False
    return any(name.endswith("noise_level") for name in cast(Kernel, kernel).get_params())


def _named_parts(prefix: str, kernel: Kernel) -> dict[str, Kernel]:
    """Return the kernel and all those within it, under the prefixes of their parameters."""
    nested = {f"{prefix}{name}__": value for name, value in kernel.get_params().items()}
    return {prefix: kernel} | {p: part for p, part in nested.items() if isinstance(part, Kernel)}


def _weights_of_terms(prefix: str, kernel: Kernel) -> dict[str, float]:
    """Return the number in each term ``number * kernel`` of a sum, under its parameter's name."""
    parts = _named_parts(prefix, kernel)

    def parent(name: str) -> str:
        return name.removesuffix("k1__") if name.endswith("k1__") else name.removesuffix("k2__")

    return {
        f"{name}value": float(part.value)
        for name, part in parts.items()
        if isinstance(part, ConstantKernel)
        and isinstance(parts[parent(name)], ProductKernel)
        and isinstance(parts[parent(parent(name))], SumKernel)
    }
