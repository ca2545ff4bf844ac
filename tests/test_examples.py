"""The manual's scripts run, against the real packages, and reach sensible results."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "doc" / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_quickstart(capsys):
    run("quickstart")
    printed = capsys.readouterr().out
    assert printed.count("winner") == printed.count("With 95% confidence") == 2


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:OptunaSearchCV is experimental")
@pytest.mark.parametrize(
    ("name", "needs", "low", "high"),
    [
        ("with_randomized_search", "sklearn", 0.45, 0.6),
        ("with_optuna", "optuna_integration", 0.96, 1),
        ("with_flaml", "flaml", 0, 0.15),
        ("with_mapie", "mapie", 0.86, 0.94),
    ],
)
def test_other_toolkits(name, needs, low, high):
    pytest.importorskip(needs)
    assert low < run(name)["score"] < high
