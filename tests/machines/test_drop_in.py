"""scikit-learn's own classes are the oracle for those that take their names."""

import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.kernel_ridge
import sklearn.svm
from helpers import Network, blobs, wave
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.datasets import make_classification, make_moons
from sklearn.gaussian_process import kernels as gp
from sklearn.utils.estimator_checks import check_estimator

from slt_estimators import KernelSVC, SRMSearchCV, kernel_ridge, svm

NAMES = [*svm.__all__, *kernel_ridge.__all__]
NOISY = gp.RBF() + 2 * gp.WhiteKernel(0.1)


def both(name, **params):
    modules = (svm, sklearn.svm) if name in svm.__all__ else (kernel_ridge, sklearn.kernel_ridge)
    return [getattr(module, name)(**params) for module in modules]


def data(name, n=160):
    if name.endswith("SVC"):
        return make_classification(n, 6, n_informative=4, n_classes=4, random_state=0)
    return wave(n, 3)


def exactly(name):
    by_pair = {"decision_function_shape": "ovo"} if name.endswith("SVC") else {}
    return {"kernel": "rbf"} if name == "KernelRidge" else {"tol": 1e-7, **by_pair}


def function(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", NAMES)
def test_the_arguments_are_the_same(name):
    ours, theirs = (
        [(p.name, p.kind, p.name == "probability" or p.default) for p in parameters.values()]
        for parameters in (inspect.signature(type(each)).parameters for each in both(name))
    )
    assert ours == theirs


@pytest.mark.parametrize("name", NAMES)
def test_the_estimator_checks(name):
    excused = [f"check_sample_weight_equivalence_on_{each}_data" for each in ("dense", "sparse")]
    excused += ["check_class_weight_classifiers"] * (name == "NuSVC")
    check_estimator(both(name)[0], expected_failed_checks=dict.fromkeys(excused, "as theirs"))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_answers_and_attributes_are_the_same(name, is_weighted, form):
    X, y = data(name)
    weight = np.exp(X[:, 0] / 3) if is_weighted else None
    ours, theirs = (each.fit(form(X), y, weight) for each in both(name, **exactly(name)))
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(function(ours, X), function(theirs, X), atol=2e-3)
    for attribute in ("dual_coef_", "support_vectors_", "X_fit_", "intercept_", "n_iter_"):
        if hasattr(theirs, attribute):
            found, expected = getattr(ours, attribute), getattr(theirs, attribute)
            assert (sp.issparse(found), np.ndim(found)) == (
                sp.issparse(expected),
                np.ndim(expected),
            )


def test_balanced_classes_ignore_the_weights_and_probabilities_decide_nothing():
    X, y = make_classification(200, weights=[0.8], flip_y=0.2, random_state=0)
    weight = 1.0 + 3 * y
    ours, theirs = (m.fit(X, y, weight) for m in both("SVC", class_weight="balanced", tol=1e-6))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    plain, calibrated = (svm.SVC(probability=each).fit(X, y) for each in (False, True))
    assert_array_equal(calibrated.decision_function(X), plain.decision_function(X))
    assert_allclose(calibrated.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("nu", [0.35, 0.6, 0.9])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", ["NuSVC", "NuSVR"])
def test_nu_lies_between_the_shares_of_errors_and_of_support_vectors(name, kernel, nu):
    X, y = make_moons(300, noise=0.15, random_state=0) if name == "NuSVC" else wave(300, 3)
    ours, theirs = (each.fit(X, y) for each in both(name, nu=nu, kernel=kernel, tol=1e-7))
    assert_allclose(function(ours, X), function(theirs, X), rtol=5e-3, atol=5e-3)
    sizes = abs(ours.dual_coef_[0])
    assert np.isclose(sizes, sizes.max()).sum() <= nu * 300 + 1e-3 <= len(sizes) + 2e-3


def test_a_nu_out_of_reach_gets_the_range_that_is_in_reach():
    X, y = make_moons(200, noise=0.4, random_state=0)
    with pytest.raises(ValueError, match=r"at most 0\.2\."):
        svm.NuSVC().fit(X, np.arange(200) < 20)
    with pytest.raises(ValueError, match="Use a nu from") as caught:
        svm.NuSVC(nu=0.1, kernel="linear").fit(X, y)
    least = float(str(caught.value).split("from ")[1].split()[0])
    for nu in (least + 0.002, 1.0):
        assert svm.NuSVC(nu=nu, kernel="linear").fit(X, y).score(X, y) > 0.7
    with pytest.warns(UserWarning, match="1 of the class pairs got a larger nu"):
        svm.NuSVC(nu=0.1, kernel="linear").fit(np.r_[X, X[:100] + 9], np.r_[y, [2] * 100])


def test_nu_svc_says_that_it_ignores_class_weights():
    X, y = blobs(100)
    with pytest.warns(UserWarning, match="ignores class_weight"):
        weighted = svm.NuSVC(class_weight={0: 9}).fit(X, y)
    assert_array_equal(weighted.dual_coef_, svm.NuSVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"kernel": "poly", "degree": 1.5},
        {"kernel": "additive_chi2", "alpha": 50},
        {"kernel": "laplacian"},
        {"kernel": lambda a, b, c: np.minimum(a, b).sum() + c, "kernel_params": {"c": 2}},
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_kernel_ridge_takes_every_kind_of_kernel(params):
    X, y = wave(30, 3)
    ours, theirs = (each.fit(abs(X), y[:, None]) for each in both("KernelRidge", **params))
    assert ours.dual_coef_.shape == theirs.dual_coef_.shape
    assert_allclose(ours.predict(abs(X) / 2), theirs.predict(abs(X) / 2), atol=1e-6, strict=True)


def test_white_noise_is_refused_or_dropped_aloud():
    X, y = wave(40, 2)
    for machine in (Network, KernelSVC):
        with pytest.raises(ValueError, match="WhiteKernel"):
            machine(kernel=NOISY).fit(X, y > 0)
    for name in ("KernelRidge", "SVR"):
        ours, theirs = both(name, kernel=NOISY)
        with pytest.warns(UserWarning, match="WhiteKernel"):
            ours.fit(X, y)
        assert_allclose(ours.predict(X), theirs.fit(X, y).predict(X), atol=0.01)


@pytest.mark.parametrize("name", [each for each in NAMES if each != "OneClassSVM"])
def test_a_search_tunes_and_certifies_them(name):
    model = both(name, kernel="rbf")[0]
    X, y = make_moons(200, noise=0.2, random_state=0) if is_classifier(model) else wave(200, 2)
    search = SRMSearchCV(model).fit(X, y)
    assert type(search.best_estimator_) is type(model)
    assert search.best_score_ > 0.8
    assert search.risk_bound_.certified
    assert (search.risk_bound_.method == "compression") == (name in ("SVC", "SVR"))


@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
def test_a_search_finds_the_nu_that_a_rare_class_allows():
    X, y = make_classification(400, 4, weights=[0.96], class_sep=3, flip_y=0, random_state=0)
    assert SRMSearchCV(svm.NuSVC()).fit(X, y).best_params_["nu"] < 2 * y.mean()
