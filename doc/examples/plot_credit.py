"""A credit model that is monotone, explained, and certified for each kind of job."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.metrics import recall_score

from slt_estimators import CertifiedThresholdClassifier, KernelLogisticRegression
from slt_estimators.plot import ContributionDisplay

random = np.random.default_rng(0)
applicants = pd.DataFrame(
    {
        "income": random.lognormal(3.4, 0.5, 6000).round(1),
        "amount": random.gamma(3, 4, 6000).round(1),
        "seniority": random.integers(0, 30, 6000),
        "age": random.integers(20, 70, 6000),
        "job": random.choice(["fixed", "freelance", "part time"], 6000, p=[0.5, 0.3, 0.2]),
    }
)
log_odds = applicants.eval("2 * amount / income - log(1 + seniority) + (job != 'fixed') / 2")
defaults = log_odds + random.logistic(0, 0.4, 6000) > 0
X, X_test, y, y_test = applicants[:2000], applicants[2000:], defaults[:2000], defaults[2000:]

signs = {"income": -1, "amount": 1, "seniority": -1}  # for the chance of a default
scorer = KernelLogisticRegression(kernel="learned", monotonic_cst=signs)
model = CertifiedThresholdClassifier(scorer, at_least=0.8, subgroups="job").fit(X, y)
recalls = {
    job: recall_score(y_test[rows.index], model.predict(rows))
    for job, rows in X_test.groupby("job")
}
score = min(recalls.values())

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
years = np.arange(36)
for job, recall in recalls.items():
    rows = X_test.iloc[[0] * len(years)].assign(seniority=years, job=job)
    chances = model.estimator_.predict_proba(rows)[:, 1]
    left.plot(years, chances, label=f"{job}: recall of {recall:.0%} on new rows")
left.set(xlabel="one applicant's seniority, in years", ylabel="chance of a default")
left.legend()
ContributionDisplay.from_estimator(model.estimator_, X_test[:1], ax=right)
figure.suptitle(textwrap.fill(str(model), 110))
pyplot.show()
