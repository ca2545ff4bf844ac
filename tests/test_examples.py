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
    assert "leading columns: area, district" in printed
    assert printed.count("winner") == printed.count("With 95% confidence") == 2


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:OptunaSearchCV is experimental")
@pytest.mark.parametrize(
    ("name", "needs", "low", "high"),
    [
        ("with_randomized_search", "sklearn", 0.45, 0.6),
        ("with_optuna", "optuna_integration", 0.96, 1),
        ("with_flaml", "flaml", 0.93, 1.01),
        pytest.param("with_autogluon", "autogluon.tabular", 0.93, 1.01, marks=pytest.mark.slow),
        pytest.param("plot_families", "pandas", 0.85, 1, marks=pytest.mark.slow),
        ("with_mapie", "mapie", 0.86, 0.94),
        ("with_onnx", "onnxruntime", 0.999, 1.001),
        ("with_shap", "shap", -1, 1e-8),
        ("plot_raw_table", "pandas", 0.93, 1),
        ("plot_imbalanced", "matplotlib", 0.85, 1),
        ("plot_premiums", "pandas", 0.9, 1.1),
        ("plot_threshold", "pandas", 0.88, 1.01),
        ("plot_credit", "pandas", 0.72, 1),
        ("plot_time_series", "pandas", 0.84, 0.96),
    ],
)
def test_each_reaches_its_score(name, needs, low, high):
    pytest.importorskip(needs)
    assert low < run(name)["score"] < high
