"""Imports go one way, and the public surface is what has been promised."""

import ast
import inspect
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

import slt_estimators
from slt_estimators._machines.classifier import KernelClassifier

ROOT = Path(slt_estimators.__file__).parent

#: For the package and two of its folders, the parts from the bottom up. A module may import from
#: its own part and from earlier ones.
ORDERS = {
    "": """
        _typing _lazy _checks _fences _state _progress _notebook _native _runtime
        _tables kernels _jobs _gram _solvers bounds _problems _guesses _learning _certificates
        _machines svm kernel_ridge _samples _pipelines _families _meta _conformal _thresholds
        _search _old_formats plot onnx __init__
    """,
    "_problems": "rows functions bases losses",
    "_search": """
        scoring records candidates criteria parameters plan fitting ranking schedule certification
        spaces shapley delegation summary search
    """,
}

OF_THE_SEARCH = ("_search", "_meta", "_samples", "_pipelines")

PUBLIC = {
    "": "CertifiedThresholdClassifier EpsilonSVR KernelLogisticRegression KernelOneClassSVM "
    "KernelPoissonRegressor KernelQuantileRegressor KernelSVC KernelTweedieRegressor "
    "RegularizationNetworkClassifier RegularizationNetworkRegressor SRMSearchCV "
    "TableTransformer bounds kernel_ridge kernels plot search_space svm table_models",
    "plot": "ContributionDisplay FeatureImportanceDisplay IntervalDisplay MarginDisplay "
    "StructuralRiskDisplay ThresholdDisplay",
    "kernels": "Chi2Kernel CosineKernel IntersectionKernel Kernel LaplacianKernel LearnedKernel "
    "LinearKernel MaternKernel MercerKernel PairwiseKernel PolynomialKernel RBFKernel "
    "SigmoidKernel SplineKernel available_kernels get_kernel register_kernel",
    "bounds": "RiskBound bounded_loss_bound compression_bound enclosing_radius holdout_bound "
    "holdout_loss_bound linear_vc_dimension pac_bayes_bound pac_bayes_regression_bound "
    "polynomial_vc_dimension rademacher_bound rademacher_regression_bound radius_margin_dimension "
    "regression_factor relu_log_growth tree_log_growth vc_bound",
}


def imports(path):
    """Yield the full name of everything that a source file imports."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


IMPORTS = [
    (path.relative_to(ROOT).parts[0].removesuffix(".py"), name.split("."))
    for path in ROOT.rglob("*.py")
    for name in imports(path)
]


@pytest.mark.parametrize("folder", ORDERS)
def test_imports_point_downwards(folder):
    order, prefix = ORDERS[folder].split(), f"slt_estimators.{folder}".rstrip(".") + "."
    edges = {
        (path.relative_to(ROOT / folder).parts[0].removesuffix(".py"), part)
        for path in (ROOT / folder).rglob("*.py")
        for name in imports(path)
        if name.startswith(prefix) and (part := name.removeprefix(prefix).split(".")[0])
    }
    assert len(edges) > len(order)
    assert {(a, b) for a, b in edges if order.index(a) < order.index(b)} == set()


def test_nothing_uses_the_old_formats():
    users = {layer for layer, name in IMPORTS if "_old_formats" in name}
    assert users == {"__init__", "_old_formats"}


def test_only_public_scikit_learn_is_used_and_none_of_its_kernel_machines():
    used = [name for _, name in IMPORTS if name[0] == "sklearn"]
    assert used
    assert [name for name in used if any(part.startswith("_") for part in name)] == []
    engines = {"kernel_ridge", "kernel_approximation", "calibration"}
    assert [name for name in used if engines & set(name)] == []
    assert {layer for layer, name in IMPORTS if name[:2] == ["sklearn", "svm"]} <= {"_search"}


def test_solvers_and_the_gram_layer_know_no_estimators_and_raise_no_warnings():
    used = {name[0] for layer, name in IMPORTS if layer in ("_solvers", "_gram")}
    assert not used & {"warnings", "sklearn"}


def test_problems_and_certificates_know_no_estimators_and_raise_no_warnings():
    used = [name[:2] for layer, name in IMPORTS if layer in ("_problems", "_certificates")]
    assert ["sklearn", "exceptions"] in used
    assert ["sklearn", "base"] not in used
    assert ["warnings"] not in used


def test_the_search_names_no_machine_but_its_default():
    own = {"svc", "svr", "network", "svm", "classification", "regression", "ridge"}
    own |= {"network_classifier", "one_vs_rest", "one_class", "novelty", "quantile"}
    own |= {"logistic", "tweedie", "smooth"}
    used = [
        name for layer, name in IMPORTS if layer in OF_THE_SEARCH and name[0] == "slt_estimators"
    ]
    assert [name[-1] for name in used if own & set(name)] == ["KernelSVC"]


def test_the_search_reads_no_private_member_of_a_machine():
    sources = [path.read_text() for path in (ROOT / "_machines").glob("*.py")]
    members = {name for text in sources for name in re.findall(r"(?:def |self\.)(_[a-z]\w+)", text)}
    assert "_state_problem" in members
    read = {
        node.attr
        for path in ROOT.rglob("*.py")
        if path.relative_to(ROOT).parts[0] in (*OF_THE_SEARCH, "_conformal")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
    }
    assert read & members == set()


def test_no_cached_property_takes_the_standard_lock():
    users = {layer for layer, name in IMPORTS if name == ["functools", "cached_property"]}
    assert users == {"_lazy"}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_surface(name):
    module = getattr(slt_estimators, name, slt_estimators)
    public = sorted(each for each in vars(module) if not each.startswith("_") and each != "onnx")
    assert public == sorted(module.__all__) == PUBLIC[name].split()
    assert all(inspect.getdoc(getattr(module, each)) for each in public)


def test_nothing_below_learning_knows_of_tables():
    below = ("_gram", "_solvers", "_problems", "_certificates")
    used = {part for layer, name in IMPORTS if layer in below for part in name}
    assert not used & {"_tables", "_learned"}


def test_the_machines_have_three_bases_in_one_line():
    public = [getattr(slt_estimators, name) for name in slt_estimators.__all__]
    machines = [each for each in public if "._machines." in getattr(each, "__module__", "")]
    bases = {base for each in machines for base in each.__mro__[1:] if "._machines." in str(base)}
    bases -= set(machines)  # the Poisson machine is the Tweedie machine at one power
    assert len(machines) == 9
    assert bases == set(KernelClassifier.__mro__) & bases
    assert len(bases) == 3


def test_every_number_that_a_module_names_has_a_comment_of_its_own():
    bare = re.compile(r"^(?!#:).*\n(_?[A-Z][A-Z_0-9]*) = -?\d", re.MULTILINE)
    found = [name for path in ROOT.rglob("*.py") for name in bare.findall(path.read_text())]
    assert found == []
