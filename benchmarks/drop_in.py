"""The classes with scikit-learn's names beside scikit-learn's own, both at their default cache.

    python benchmarks/drop_in.py FOLDER [NAME ...]

A ratio above 1 means that we are faster. Run it on an idle machine. It prints CSV.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import sklearn.kernel_ridge
import sklearn.svm
from datasets import from_folder
from speed import measure

import slt_estimators.kernel_ridge
import slt_estimators.svm

CLASSES = {"svc": ("SVC", "NuSVC"), "svr": ("SVR", "NuSVR"), "network": ("KernelRidge",)}
NU = 0.3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    print("class,workload,rows,fit (s),fit ratio,predict ratio,score,scikit-learn's score")
    for work in from_folder(arguments.folder, arguments.names):
        for name in CLASSES[work.machine]:
            module = "kernel_ridge" if name == "KernelRidge" else "svm"
            params = {"kernel": "rbf", **work.params} | ({"nu": NU} if "Nu" in name else {})
            if name == "NuSVC":
                del params["C"]
            ours, theirs = (
                measure(getattr(getattr(package, module), name)(**params), work)
                for package in (slt_estimators, sklearn)
            )
            ratios = (f"{theirs[i] / ours[i]:.1f}" for i in (0, 1))
            scores = (f"{each[2]:.4f}" for each in (ours, theirs))
            cells = name, work.name, len(work.y), f"{ours[0]:.2g}", *ratios, *scores
            print(*cells, sep=",", flush=True)


if __name__ == "__main__":
    main()
