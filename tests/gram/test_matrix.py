import numpy as np
import pytest
import scipy.sparse as sp
from helpers import gaussian
from numpy.testing import assert_allclose

from slt_estimators._gram import blocks
from slt_estimators._gram.compiled import bind
from slt_estimators._gram.matrix import CachedGram, Gram
from slt_estimators._runtime.threads import thread_pool
from slt_estimators.kernels import LinearKernel, RBFKernel


@pytest.mark.parametrize("rows_kept", [0, 50, 700, 4000])
@pytest.mark.parametrize(
    ("width", "form"), [(3, np.asarray), (400, np.asarray), (60, sp.csr_array)]
)
def test_blocks_and_products_whatever_is_cached(rows_kept, width, form):
    random = np.random.default_rng(0)
    X = random.normal(size=(700, width)) * (random.random((700, width)) < 0.3)
    K, bound = gaussian(X, X, 1 / width), bind(RBFKernel(1 / width), form(X))
    gram = CachedGram(*bound, rows_kept * 700 * 10 + 1) if rows_kept else Gram(*bound, 1e9)
    with thread_pool(2):
        for size in (5, 120, 300, 120):
            rows, columns = (random.choice(400, size, replace=False) for _ in range(2))
            coef = random.normal(size=size)
            assert_allclose(gram.square(rows), K[np.ix_(rows, rows)], atol=1e-13)
            assert_allclose(gram.block(rows, columns), K[np.ix_(rows, columns)], atol=1e-13)
            assert_allclose(
                gram.product(rows, coef, columns), (K[:, rows] @ coef)[columns], atol=1e-11
            )
            assert_allclose(gram.product(rows, coef), K[:, rows] @ coef, atol=1e-11)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("kernel", [RBFKernel(0.2), RBFKernel(0.2) + LinearKernel()])
def test_symmetric_product(kernel, outputs):
    random = np.random.default_rng(0)
    X, coef = random.normal(size=(1700, 3)), random.normal(size=(1700, outputs))
    with thread_pool(2):
        assert_allclose(
            blocks.symmetric_product(*bind(kernel, X), coef), kernel(X) @ coef, atol=1e-9
        )
