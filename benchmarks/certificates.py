"""Certificates beside test errors, on real data, with no grid.

    python benchmarks/certificates.py FOLDER NAME ...

The files are as in `datasets`. Features are standardised on the test rows, so that the kernel does
not depend on the training rows, of which there are at most 5,000.
"""

from __future__ import annotations

import sys
from pathlib import Path

from datasets import read, workload
from sklearn.preprocessing import StandardScaler

from slt_estimators import SRMSearchCV

if __name__ == "__main__":
    print("data,rows,test error,bound,test error with 25% held out,bound with 25% held out")
    for name in sys.argv[2:]:
        X, y = read(next(Path(sys.argv[1]).glob(f"{name}.*")))
        work = workload(name, "svc", X, y, min(len(y) * 2 // 3, 5000), {}, scale=False)
        scale, cells = StandardScaler().fit(work.X_test).transform, []
        for fraction in (None, 0.25):
            search = SRMSearchCV(validation_fraction=fraction, n_jobs=-1).fit(scale(work.X), work.y)
            error, bound = 1 - search.score(scale(work.X_test), work.y_test), search.risk_bound_
            cells += [f"{error:.1%}", f"{bound.upper:.1%}" if bound.certified else "none"]
        print(name, len(work.y), *cells, sep=",", flush=True)
