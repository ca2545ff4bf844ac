"""Find a class of one row in twenty, and bound the balanced accuracy."""

from matplotlib import pyplot
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from slt_estimators import KernelSVC, SRMSearchCV
from slt_estimators.plot import MarginDisplay

rows, labels = make_classification(
    4000, 2, n_redundant=0, weights=[0.95], flip_y=0, class_sep=1.3, random_state=4
)
X, X_test, y, y_test = train_test_split(rows, labels, test_size=0.5, random_state=0)

machine = KernelSVC(class_weight="balanced")
search = SRMSearchCV(machine, scoring="balanced_accuracy", validation_fraction=0.3).fit(X, y)
score = search.score(X_test, y_test)

display = MarginDisplay.from_estimator(search, X, y)
display.figure_.suptitle(
    f"Balanced accuracy: {score:.2f} on new rows, and bounded below by {search.score_bound_:.2f}"
)
pyplot.show()
