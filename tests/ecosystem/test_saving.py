"""Saved models open whole, those of earlier releases included."""

import copy
import io
import itertools
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose
from saved.make import cases_with_leaves, describe, fitted_models
from sklearn.base import clone

from slt_estimators import KernelSVC, _state, kernels

SAVED = Path(__file__).parent.parent / "saved"
MODELS = fitted_models()


def load_skops(path):
    untrusted = skops.io.get_untrusted_types(file=path)
    assert all(
        name.startswith(("slt_estimators.", "scipy.sparse.", "numpy.", "sklearn.metrics."))
        for name in untrusted
    )
    return skops.io.load(path, trusted=untrusted)


def parameters_of(model):
    """The repr of a deeply composed kernel takes seconds."""
    pairs = model.get_params().items()
    return {name: type(each) if hasattr(each, "get_params") else repr(each) for name, each in pairs}


FORMATS = {
    "pickle": (
        lambda m, path: path.write_bytes(pickle.dumps(m)),
        lambda p: pickle.loads(p.read_bytes()),
    ),
    "joblib": (joblib.dump, lambda path: joblib.load(path, mmap_mode="r")),
    "skops": (skops.io.dump, load_skops),
}


@pytest.mark.parametrize(
    ("name", "library"),
    [pair for pair in itertools.product(MODELS, FORMATS) if pair != ("frame", "skops")],
)
def test_round_trip(name, library, tmp_path):
    (dump, load), (model, X) = FORMATS[library], MODELS[name]
    dump(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert vars(loaded).keys() == vars(model).keys()
    assert_allclose(describe(loaded, X), describe(model, X), atol=1e-12)
    assert getattr(loaded, "risk_bound_", None) == getattr(model, "risk_bound_", None)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("library", ["pickle", "skops"])
@pytest.mark.parametrize("version", range(1, _state.FORMAT_VERSION + 1))
def test_every_format_still_opens(library, version):
    paths = SAVED.glob(f"format_{version}*.{library}")
    stored = {name: each for path in paths for name, each in FORMATS[library][1](path).items()}
    assert stored
    for name, (model, X, expected) in stored.items():
        today = MODELS[name.replace("_unweighted", "_True")][0]
        assert vars(model).keys() == vars(today).keys()
        assert_allclose(describe(model, X), expected, atol=1e-8)
        wanted = parameters_of(today)
        if version < 4:  # the default was None, which an old model keeps
            wanted = {k: "None" if v == "'auto_if_learned'" else v for k, v in wanted.items()}
        assert parameters_of(clone(model)) == wanted


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_search_from_before_intervals_asks_for_a_refit():
    search, X, _ = pickle.loads((SAVED / "format_1.pickle").read_bytes())["search_automatic"]
    with pytest.raises(ValueError, match="needs a refit"):
        search.predict_interval(X)
    assert search.fit(X, X[:, 0]).predict_interval(X).shape == (len(X), 2)


def saved_classes(value):
    found = set()

    class Noting(pickle.Pickler):
        def reducer_override(self, each):
            found.add(type(each))
            return NotImplemented

    Noting(io.BytesIO()).dump(value)
    return {each for each in found if each.__module__.startswith("slt_estimators")}


def subclasses(kind):
    return {kind}.union(*map(subclasses, kind.__subclasses__()))


def test_every_saved_class_has_a_version_and_every_kernel_a_stored_model():
    saved = saved_classes(MODELS)
    assert all(issubclass(each, _state.Versioned) for each in saved)
    own = {each for each in subclasses(kernels.Kernel) if each.__module__.startswith("slt_")}
    bases = {base for each in own for base in each.__bases__}
    assert own - bases <= saved
    assert "FunctionKernel" in {each.__name__ for each in saved}


def test_the_stored_models_have_leaves_and_every_kind_of_column():
    assert all(MODELS[name][0].n_leaves_ > 1 for name in cases_with_leaves())
    kinds = list(MODELS["all_readers"][0].kernel_.column_kinds.values())
    assert kinds == ["number", "date", "date", "text", "ignored", "category"]


def test_saved_answers_do_not_rest_on_todays_constants(monkeypatch):
    model, X = MODELS["learned_search"]
    expected = describe(model, X)
    changed = 0
    for name, module in list(sys.modules.items()):
        if name.startswith(("slt_estimators._tables", "slt_estimators._conformal.local")):
            for constant, value in list(vars(module).items()):
                if constant.isupper() and isinstance(value, float | np.ndarray):
                    monkeypatch.setattr(module, constant, value * 0.9)
                    changed += 1
    assert changed > 3
    assert_allclose(describe(model, X), expected, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [MODELS["svc"][0], MODELS["search"][0], MODELS["search"][0].risk_bound_, kernels.RBFKernel()],
)
def test_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_state, "FORMAT_VERSION", _state.FORMAT_VERSION + 1)
        patch.setattr(_state, "VERSION", "9.1.0")
        saved = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"Upgrade slt_estimators to 9\.1\.0"):
        pickle.loads(saved)


def test_an_svm_keeps_only_its_support_vectors():
    X = np.random.default_rng(0).normal(size=(5000, 10))
    X[::2] += 3
    model = KernelSVC().fit(X, np.arange(5000) % 2)
    before = copy.deepcopy(vars(model))
    model.predict(X)
    assert vars(model).keys() == before.keys()
    of_hashes = 4 * len(X)
    of_quantiles = 8 * 64 * 11
    allowed = 1.3 * model.support_vectors_.nbytes + of_hashes + of_quantiles + 3000
    assert len(pickle.dumps(model)) < allowed < X.nbytes / 10
