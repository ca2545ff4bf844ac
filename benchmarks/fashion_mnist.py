"""Reproduce the SVC accuracy of 0.897 that Xiao, Rasul and Vollgraf (2017) give for Fashion-MNIST.

    python benchmarks/fashion_mnist.py [FOLDER]

The default folder is that of Debian's package ``dataset-fashion-mnist``.
"""

from __future__ import annotations

import gzip
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.preprocessing import StandardScaler
from speed import peers

from slt_estimators import KernelSVC


def read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = (
        np.frombuffer(
            gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()),
            np.uint8,
            offset=header,
        )
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(len(labels), -1).astype(float), labels


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
    (X, y), (X_test, y_test) = read(folder, "train"), read(folder, "t10k")
    scaler, params = StandardScaler().fit(X), {"C": 10, "gamma": 1 / 784}
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    print("library,fit (s),predict (s),accuracy")
    for model in [KernelSVC(**params), *peers("svc", params)[::-1]]:
        start = time.perf_counter()
        model.fit(X, y)
        fitted = time.perf_counter()
        accuracy, name = model.score(X_test, y_test), type(model).__module__.partition(".")[0]
        print(
            f"{name},{fitted - start:.0f},{time.perf_counter() - fitted:.1f},{accuracy:.4f}",
            flush=True,
        )
