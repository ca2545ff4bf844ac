import os

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # or scikit-learn skips one of its checks
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # spinning threads would starve other tests
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=int(os.environ.get("EXAMPLES", "30")),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["svc", "svr", "network"])
def make(request):
    """Each machine's class in turn."""
    from helpers import MACHINES

    return MACHINES[request.param]


@pytest.fixture
def registry(monkeypatch):
    """Undo the test's kernel registrations."""
    from slt_estimators.kernels import _registry

    monkeypatch.setattr(_registry, "_registered", {})
