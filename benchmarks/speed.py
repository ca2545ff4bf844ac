"""Our fit and predict times, as ratios to scikit-learn and, if installed, scikit-learn-intelex.

    python benchmarks/speed.py [FOLDER [NAME ...]] [--shapes] [--chart FILE]

Without a folder it runs on generated and bundled data. A ratio above 1 means that we are faster.
Run it on an idle machine. It prints CSV.
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Workload, from_folder, generated, shapes
from scipy.stats import gmean
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge

from slt_estimators import EpsilonSVR, KernelSVC, RegularizationNetworkRegressor

OURS = {"svc": KernelSVC, "svr": EpsilonSVR, "network": RegularizationNetworkRegressor}
COLUMNS = (
    "workload,rows,features,fit (s),fit ratio,with one thread,fit ratio to intelex,"
    "predict ratio,predict ratio to intelex,score,scikit-learn's score"
)


def best_time(action: Callable[[], Any], patience: float = 2.0) -> float:
    """Return the least time of as many runs, up to 50, as start within ``patience`` seconds."""
    times: list[float] = []
    while len(times) < 50 and sum(times) < patience:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def peers(machine: str, params: dict[str, Any]) -> list[Any]:
    """Return scikit-learn's model, and intelex's if there is one."""
    if machine == "network":
        return [KernelRidge(**{"kernel": "rbf", **params})]
    modules: list[Any] = [svm]
    try:
        from sklearnex import svm as accelerated

        modules.append(accelerated)
    except ImportError:
        pass
    return [getattr(module, machine.upper())(cache_size=1024, **params) for module in modules]


def measure(model: Any, work: Workload) -> tuple[float, float, float]:
    fit, outputs = best_time(lambda: model.fit(work.X, work.y)), []
    predict = best_time(lambda: outputs.append(model.predict(work.X_test)), 0.5)
    if work.machine == "svc":
        return fit, predict, np.mean(outputs[0] == work.y_test)
    return fit, predict, 1 - np.mean((outputs[0] - work.y_test) ** 2) / work.y_test.var()


def compare(work: Workload) -> tuple[float, float, float]:
    """Print one row, and return the fit ratios to both peers and the predict ratio."""
    make = OURS[work.machine]
    fit, predict, score = measure(make(**work.params), work)
    alone = best_time(lambda: make(n_jobs=1, **work.params).fit(work.X, work.y), 1.0)
    found = [measure(model, work) for model in peers(work.machine, work.params)]
    stock, intel = (*found, (np.nan,) * 3)[:2]
    ratios = (
        stock[0] / fit,
        stock[0] / alone,
        intel[0] / fit,
        stock[1] / predict,
        intel[1] / predict,
    )
    cells = [
        work.name,
        *work.X.shape,
        f"{fit:.3g}",
        *(f"{r:.1f}" for r in ratios),
        f"{score:.4f}",
        f"{stock[2]:.4f}",
    ]
    print(",".join(map(str, cells)).replace(",nan", ","), flush=True)
    return ratios[0], ratios[2], ratios[3]


def draw(results: dict[str, tuple[float, float, float]], path: str) -> None:
    from matplotlib import pyplot

    figure, ax = pyplot.subplots(figsize=(7, 5.5), layout="constrained")
    rows, ratios = np.arange(len(results)), np.array(list(results.values()))
    for column, label in enumerate(("beside scikit-learn", "beside scikit-learn-intelex")):
        bars = ax.barh(rows + 0.4 * column - 0.2, ratios[:, column] - 1, 0.4, left=1, label=label)
        ax.bar_label(
            bars, [f"{r:.1f}" if r > 0 else "" for r in ratios[:, column]], padding=2, size=7
        )
    ax.set(xscale="log", xlabel="how many times as fast we fit")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.margins(x=0.08)
    ax.set_yticks(rows, list(results))
    ax.invert_yaxis()
    figure.legend(loc="outside upper right", ncols=2)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--shapes", action="store_true", help="add six generated workloads")
    parser.add_argument("--chart")
    arguments, results, svms = parser.parse_args(), {}, []
    print(COLUMNS)
    works = from_folder(arguments.folder, arguments.names) if arguments.folder else generated()
    for work in itertools.chain(works, shapes() if arguments.shapes else ()):
        results[work.name] = compare(work)
        svms += [results[work.name]] * (work.machine != "network")
    if not results:
        parser.error(f"{arguments.folder} holds no matching .npz, .svm or .svm.gz file")
    if svms:
        print(
            "SVMs' geometric mean,,,,{:.1f},,{:.1f},{:.1f},,,".format(*gmean(svms)).replace(
                "nan", ""
            )
        )
    if arguments.chart:
        draw(results, arguments.chart)


if __name__ == "__main__":
    main()
