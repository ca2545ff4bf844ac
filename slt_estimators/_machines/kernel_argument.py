"""What follows from a machine's ``kernel=`` and ``gamma=``: for its axes, and for certificates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._certificates.premises import HARMLESS, Case, Fact
from .._problems.rows import TrainingSet
from .._typing import ArrayLike, KernelFunction
from ..kernels._base import Kernel, is_builtin
from ..kernels._inner_product import CosineKernel, LinearKernel, MercerKernel, PolynomialKernel
from ..kernels._registry import export_kernels, kernel_class, resolve_kernel, takes_gamma
from ..kernels._rows import count_columns
from .scales import Scales, kernel_variance, natural_gamma
from .spec import Axis, doublings, exponent

_NOT_KNOWN = "the kernel is not known to be positive definite and fixed in advance"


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
    def needs_non_negative(self) -> bool:
        parts = self.kernel._parts() if isinstance(self.kernel, Kernel) else [self.kind]
        return any(getattr(part, "_non_negative", False) for part in parts)

    def has_low_rank(self, n_rows: int, n_features: int) -> bool:
        return self.kind in (LinearKernel, CosineKernel, MercerKernel) and n_features < n_rows

    @property
    def _gamma_name(self) -> str | None:
        """The name under which the kernel has one gamma, if it does."""
        if isinstance(self.kernel, Kernel):
            has_one = np.ndim(self.kernel.get_params().get("gamma", [])) == 0
            return "kernel__gamma" if has_one else None
        has_one = takes_gamma(self.kernel) and np.asarray(self.gamma).ndim == 0
        return "gamma" if has_one else None

    @property
    def _is_homogeneous(self) -> bool:
        """Whether gamma only scales the kernel, so that the penalty does its job."""
        if isinstance(self.kernel, PolynomialKernel):
            return self.kernel.coef0 == 0
        return self.kind is PolynomialKernel and self.coef0 == 0

    def measure(self, training: TrainingSet) -> Scales:
        """Return the scales that depend on X and the weights alone."""
        gamma = 1.0
        shared = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        if self._gamma_name and self.kind:
            gamma = shared["gamma"] = natural_gamma(self.kind, training)
        kernel = resolve_kernel(self.kernel, **shared)
        if self._gamma_name == "kernel__gamma":
            kernel.set_params(gamma=gamma)
        return Scales(
            gamma=gamma,
            kernel=kernel_variance(kernel, training),
            weight=float(training.weight[training.weight > 0].mean()),
            total_weight=training.total_weight,
            n_features=count_columns(training.X),
            are_measured=True,
        )

    def axes(self, scales: Scales) -> list[Axis]:
        name = self._gamma_name
        if name is None:
            return []
        centre = exponent(scales.gamma)
        origin = -exponent(scales.n_features)
        if self._is_homogeneous:
            return [Axis(name, centre, origin, first_offsets=(0,), reach=0, usual=None)]
        usual = doublings(scales.gamma, below=7 if scales.are_measured else 10, above=4)
        return [Axis(name, centre, origin, first_offsets=(-4, -2, 0, 2), reach=16, usual=usual)]

    def facts(self, fitted: Kernel) -> dict[str, Fact]:
        """Return what these parameters mean for a certificate, given the kernel they made."""
        facts = dict.fromkeys(("gamma", "kernel", "degree", "coef0"), HARMLESS)
        if takes_gamma(self.kernel) and str(self.gamma) in ("scale", "variance"):
            reason = f"gamma={self.gamma!r} makes the kernel depend on the rows, unlike a number"
            facts["gamma"] = Fact(Case.GAMMA_FROM_DATA, reason)
        has_callers_basis = any(isinstance(part, MercerKernel) for part in fitted._parts())
        if has_callers_basis or fitted.positive_definite is None:
            facts["kernel"] = Fact(Case.UNKNOWN_KERNEL, _NOT_KNOWN)
        elif not fitted.positive_definite:
            facts["kernel"] = Fact(Case.INDEFINITE_KERNEL, _NOT_KNOWN)
        return facts
