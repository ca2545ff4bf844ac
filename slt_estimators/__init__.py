"""Fast kernel machines and structural risk minimisation for scikit-learn."""

from . import kernels
from ._machines.network import RegularizationNetworkRegressor
from ._machines.svc import KernelSVC
from ._machines.svr import EpsilonSVR

__version__ = "1.0.0"
