import os

os.environ.setdefault("SCIPY_ARRAY_API", "1")  # or scikit-learn skips one of its checks
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # spinning threads would starve other tests
os.environ.setdefault("MPLBACKEND", "Agg")

from importlib.util import find_spec

import pytest
from helpers import MACHINES
from hypothesis import HealthCheck, settings

from slt_estimators import KernelOneClassSVM
from slt_estimators._guesses.rows import RowGuesses
from slt_estimators._learning import learner

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=int(os.environ.get("EXAMPLES", "30")),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

collect_ignore = [] if find_spec("skl2onnx") else ["onnx_export"]


@pytest.fixture(params=MACHINES)
def make(request):
    """Each machine that has targets, in turn."""
    return MACHINES[request.param]


@pytest.fixture(params=[*MACHINES, "one_class"])
def make_any(request):
    """The one-class SVM too, which ignores y and has neither a penalty nor centres."""
    return MACHINES.get(request.param, KernelOneClassSVM)


@pytest.fixture
def registry(monkeypatch):
    """Undo the test's kernel registrations."""
    from slt_estimators.kernels import _registry

    monkeypatch.setattr(_registry, "_registered", {})


#: The search treats these as it does a machine that is not listed, on the same solver.
SIBLINGS = ("quantile", "network_classifier", "poisson", "tweedie")

#: The folders and the tests in which the loss plays no part.
SHARED = {
    *("search", "runtime", "ecosystem", "kernels"),
    *("test_containers", "test_forms_of_y", "test_constant_features_give_a_constant"),
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of what all machines share run on those only with ``-m slow``."""
    for item in items:
        params = getattr(getattr(item, "callspec", None), "params", {})
        is_sibling = params.get("make", params.get("make_any")) in SIBLINGS
        if is_sibling and {item.path.parent.name, item.name.partition("[")[0]} & SHARED:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def learnings(monkeypatch):
    """Forget the kernels that earlier tests learned, and list the examples of each new one."""
    learner._recently.cache_clear()
    calls, learn = [], learner.learn_kernel
    monkeypatch.setattr(learner, "learn_kernel", lambda *a: calls.append(a[1]) or learn(*a))
    return calls


@pytest.fixture(autouse=True)
def another_draw(monkeypatch):
    """``DRAW=1 pytest`` holds out other rows, as a CPU that rounds the data otherwise would."""
    draw, seed = int(os.environ.get("DRAW", "0")), RowGuesses.seed
    monkeypatch.setattr(RowGuesses, "seed", lambda *arguments: seed(*arguments) ^ draw)
