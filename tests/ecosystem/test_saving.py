"""Saved models open whole, those of earlier releases included."""

import copy
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose
from saved.make import describe, fitted_models
from sklearn.base import clone

from slt_estimators import KernelSVC, _state, kernels

SAVED = Path(__file__).parent.parent / "saved"
MODELS = fitted_models()


def load_skops(path):
    untrusted = skops.io.get_untrusted_types(file=path)
    assert all(
        name.startswith(("slt_estimators.", "scipy.sparse.", "numpy.")) for name in untrusted
    )
    return skops.io.load(path, trusted=untrusted)


FORMATS = {
    "pickle": (
        lambda m, path: path.write_bytes(pickle.dumps(m)),
        lambda p: pickle.loads(p.read_bytes()),
    ),
    "joblib": (joblib.dump, lambda path: joblib.load(path, mmap_mode="r")),
    "skops": (skops.io.dump, load_skops),
}


@pytest.mark.parametrize("library", FORMATS)
@pytest.mark.parametrize("name", MODELS)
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
    stored = FORMATS[library][1](SAVED / f"format_{version}.{library}")
    assert stored.keys() <= MODELS.keys()
    for name, (model, X, expected) in stored.items():
        assert vars(model).keys() == vars(MODELS[name][0]).keys()
        assert_allclose(describe(model, X), expected, atol=1e-8)
        assert repr(clone(model)) == repr(MODELS[name][0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_search_from_before_intervals_asks_for_a_refit():
    search, X, _ = pickle.loads((SAVED / "format_1.pickle").read_bytes())["search_automatic"]
    with pytest.raises(ValueError, match="needs a refit"):
        search.predict_interval(X)
    assert search.fit(X, X[:, 0]).predict_interval(X).shape == (len(X), 2)


@pytest.mark.parametrize("model", [MODELS["svc"][0], MODELS["search"][0], kernels.RBFKernel()])
def test_newer_format_is_refused(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_state, "FORMAT_VERSION", _state.FORMAT_VERSION + 1)
        saved = pickle.dumps(model)
    with pytest.raises(ValueError, match="Upgrade slt_estimators"):
        pickle.loads(saved)


def test_an_svm_keeps_only_its_support_vectors():
    X = np.random.default_rng(0).normal(size=(5000, 10))
    X[::2] += 3
    model = KernelSVC().fit(X, np.arange(5000) % 2)
    before = copy.deepcopy(vars(model))
    model.predict(X)
    assert vars(model).keys() == before.keys()
    assert len(pickle.dumps(model)) < 1.3 * model.support_vectors_.nbytes + 3000 < X.nbytes / 10
