import inspect
import io
import sys

import numpy as np
import pytest
from helpers import blobs, data_for
from sklearn import config_context
from sklearn.metrics import get_scorer

from slt_estimators import CertifiedThresholdClassifier, KernelSVC, SRMSearchCV

try:
    from sklearn.callback import FitCallback
except ImportError:
    FitCallback = object


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_silent_by_default(make, capsys):
    SRMSearchCV(make()).fit(*data_for(make))
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("model", "k", "words"),
    [
        (KernelSVC(verbose=1), 2, "gap"),
        (KernelSVC(verbose=1), 3, "3/3 problems"),
        (
            SRMSearchCV(None, {"C": [1, 2], "gamma": [1, 2]}, verbose=1, n_jobs=2, cv=2),
            2,
            "4/4 candidates",
        ),
    ],
)
def test_lines_without_a_terminal_and_a_bar_with_one(model, k, words, capsys, monkeypatch):
    model.fit(*blobs(600, k))
    printed = capsys.readouterr().out
    assert words in printed
    assert "\r" not in printed
    monkeypatch.setattr(sys, "stderr", Terminal())
    model.fit(*blobs(600, k))
    assert "100%|" in sys.stderr.getvalue()


class Recorder(FitCallback):
    def __init__(self, stop_after=None):
        self.events, self.stop_after = [], stop_after

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.events.append(context.task_name)
        if fitted_estimator is not None:
            self.predictions = fitted_estimator.predict(X)
        return self.events.count(context.task_name) == self.stop_after


needs_callbacks = pytest.mark.skipif(
    not hasattr(KernelSVC, "set_callbacks"), reason="needs scikit-learn 1.9"
)


@needs_callbacks
@pytest.mark.parametrize("searched", [False, True])
def test_callbacks_see_the_whole_fit(make, searched):
    recorder, model = (
        Recorder(),
        SRMSearchCV(make(), {"gamma": [1, 2]}, criterion="holdout") if searched else make(),
    )
    model.set_callbacks(recorder).fit(*data_for(make))
    assert [recorder.events[0], *recorder.events[-2:]] == ["setup", "fit", "teardown"]
    assert recorder.events.count("candidate") == 2 * searched
    assert len(recorder.predictions) == 80


@needs_callbacks
def test_callbacks_can_stop_the_work():
    X, y = blobs(3000, distance=0.5)
    stopped = KernelSVC().set_callbacks(Recorder(2)).fit(X, y)
    assert stopped.fit_status_ == 1
    assert stopped.n_iter_ < KernelSVC().fit(X, y).n_iter_
    search = SRMSearchCV(None, {"gamma": [1, 2, 3, 4]}).set_callbacks(Recorder(2)).fit(*blobs())
    assert len(search.cv_results_["params"]) == 2


@pytest.mark.parametrize("is_routed", [False, True])
def test_callbacks_get_the_sample_weights(is_routed):
    callback = pytest.importorskip("sklearn.callback")
    scoring, *_ = inspect.signature(callback.ScoringMonitor).parameters  # 1.10's is another
    X, y = blobs(200)
    is_right = KernelSVC(C=1e-3).fit(X, y).predict(X) == y
    weight = np.where(is_right, 1.0, 3.0)
    with config_context(enable_metadata_routing=is_routed):
        scorer = get_scorer("accuracy")
        if is_routed:
            scorer.set_score_request(sample_weight=True)
            KernelSVC().set_callbacks(Recorder()).fit(X, y, weight)  # which requests no weights
        monitor = callback.ScoringMonitor(**{scoring: {"accuracy": scorer}})
        model = KernelSVC().set_callbacks(monitor).fit(X, y, weight)
    assert model.score(X, y, weight) != model.score(X, y)
    log = monitor.get_logs()
    rows = log.train_scores if scoring == "scoring_train" else log.data
    assert model.score(X, y, weight) in [row["accuracy"] for row in rows]


@needs_callbacks
def test_callbacks_follow_a_certified_threshold():
    recorder = Recorder()
    CertifiedThresholdClassifier(KernelSVC()).set_callbacks(recorder).fit(*blobs(400))
    assert (recorder.events[0], recorder.events[-1]) == ("setup", "teardown")
    assert "threshold" in str(recorder.events)
