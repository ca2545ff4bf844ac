"""Each costly step of a fit is taken once, where it can be seen and stopped."""

import sys

import numpy as np
import pytest
from helpers import Network, data_for
from saved.make import mixed_table
from sklearn.base import is_classifier

from slt_estimators._learning.learner import Learner
from slt_estimators._machines.tunable import Tunable
from slt_estimators._progress import Progress
from slt_estimators._runtime.stop import Stopped, StopSignal, stopped_by
from slt_estimators._tables import date_spelling, dates
from slt_estimators._tables.encoder import TableEncoder
from slt_estimators._tables.table import Table
from slt_estimators.kernels import LearnedKernel


@pytest.mark.parametrize("options", [{}, {"kernel": LearnedKernel(2)}, {"n_centers": 9}])
def test_storing_evaluates_no_kernel_and_calibrates_nothing(make, options):
    machine = make(**options)
    if is_classifier(machine) and "probability" in machine.get_params():
        machine.set_params(probability=True)
    stated = Tunable(machine).state_problem(*data_for(make, k=3), None, Learner())
    solution = stated.problem.solve(machine._settings(), Progress())
    fitted = stated.data.fitted(solution, solution.calibrate())
    modules = set()
    sys.setprofile(lambda frame, event, argument: modules.add(frame.f_globals["__name__"]))
    try:
        machine._store(solution, fitted)
    finally:
        sys.setprofile(None)
    assert "slt_estimators._machines.storage" in modules
    costly = ("._gram", "._native", "._tables", ".calibration", ".spans")
    assert [name for name in modules if any(part in name for part in costly)] == []


@pytest.mark.parametrize("options", [{}, {"n_centers": "auto", "cache_size": 0.2}])
def test_a_fit_parses_a_column_of_dates_once(options, monkeypatch):
    X, y = mixed_table(400)
    kernel = Network(kernel=LearnedKernel(2)).fit(X, y).kernel_
    sizes = []
    parse = dates.DateReader._parse
    monkeypatch.setattr(dates.DateReader, "_parse", lambda *a: sizes.append(len(a[1])) or parse(*a))
    Network(kernel=kernel, **options).fit(X, y)
    assert sizes == [400, 400]  # it has two such columns


def test_reading_a_table_can_be_stopped_within_a_column(monkeypatch):
    days = np.datetime_as_string(np.arange(5000).astype("datetime64[D]"))[:, None]
    encoder = TableEncoder(Table.of(days), ["date"])
    signal, parsed = StopSignal(), []
    monkeypatch.setattr(date_spelling, "readings", lambda *a: parsed.append(signal.set()) or {})
    with stopped_by(signal), pytest.raises(Stopped):
        encoder.read(days)
    assert 0 < len(parsed) < len(days) / 2
