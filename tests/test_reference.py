"""Each estimator's reference page has its parameters in order, and all of its attributes."""

import inspect
import re

import pytest
from helpers import blobs
from sklearn.base import BaseEstimator

import slt_estimators
from slt_estimators import CertifiedThresholdClassifier, KernelSVC, kernel_ridge, svm

PUBLIC = [getattr(m, name) for m in (slt_estimators, svm, kernel_ridge) for name in m.__all__]
ESTIMATORS = [each for each in PUBLIC if inspect.isclass(each) and issubclass(each, BaseEstimator)]


def entries(cls, heading):
    section = re.search(rf"{heading}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(cls), re.DOTALL)[1]
    heads = [line.partition(" :")[0] for line in section.splitlines() if not line.startswith(" ")]
    return [name for head in heads for name in head.split(", ")]


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_the_parameters_are_those_of_the_signature_in_order(cls):
    assert entries(cls, "Parameters") == list(inspect.signature(cls).parameters)
    assert entries(cls, "See Also")


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_fitted_attribute_is_listed(cls):
    model = cls(KernelSVC(), at_least=0.5) if cls is CertifiedThresholdClassifier else cls()
    if "kernel" in model.get_params():
        model.set_params(kernel="linear")
    model.fit(*blobs(100))
    fitted = {n for n in dir(model) if re.fullmatch(r"[^_].*_", n) and hasattr(model, n)}
    if "n_centers" not in model.get_params():  # such a class has no centres to count
        fitted -= {"n_centers_", "n_leaves_"}
    assert fitted <= set(entries(cls, "Attributes"))
