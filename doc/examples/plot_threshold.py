"""Catch 90% of the malignant tumours, with 95% confidence, at the fewest false alarms."""

import textwrap

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import recall_score
from sklearn.model_selection import train_test_split

from slt_estimators import CertifiedThresholdClassifier, KernelLogisticRegression
from slt_estimators.plot import ContributionDisplay, ThresholdDisplay

tumours, is_benign = load_breast_cancer(return_X_y=True, as_frame=True)
diagnosis = is_benign.map({0: "malignant", 1: "benign"})
X, X_test, y, y_test = train_test_split(tumours, diagnosis, test_size=0.2, random_state=0)

machine = KernelLogisticRegression(kernel="learned")
model = CertifiedThresholdClassifier(machine, at_least=0.9, pos_label="malignant").fit(X, y)
score = recall_score(y_test, model.predict(X_test), pos_label="malignant")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4), layout="constrained")
ThresholdDisplay.from_estimator(model, ax=left)
ContributionDisplay.from_estimator(model.estimator_, X_test[:1], max_features=7, ax=right)
figure.suptitle(textwrap.fill(str(model), 110))
pyplot.show()
