"""Kernels, and the registry that gives them names.

Every estimator's ``kernel=`` takes a registered name or a `Kernel`. Kernels combine with ``+``,
``*`` and positive numbers, and their parameters can be searched as ``kernel__gamma``. To add one,
subclass `Kernel`, write ``__call__(A, B)``, and, if it should have a name, `register_kernel` it.
"""

from ._adapters import PairwiseKernel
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
from ._registry import available_kernels, get_kernel, register_kernel

__all__ = [
    "Chi2Kernel",
    "CosineKernel",
    "IntersectionKernel",
    "Kernel",
    "LaplacianKernel",
    "LearnedKernel",
    "LinearKernel",
    "MaternKernel",
    "MercerKernel",
    "PairwiseKernel",
    "PolynomialKernel",
    "RBFKernel",
    "SigmoidKernel",
    "SplineKernel",
    "available_kernels",
    "get_kernel",
    "register_kernel",
]
