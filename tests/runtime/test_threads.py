import multiprocessing
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from helpers import Network, blobs, data_for, gaussian, output, wave
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from slt_estimators import EpsilonSVR, KernelSVC, SRMSearchCV
from slt_estimators._runtime import threads
from slt_estimators._runtime.blas import single_threaded
from slt_estimators._runtime.stop import Stopped, StopSignal, stopped_by
from slt_estimators._runtime.threads import holding, parallel_map, pool_size, thread_pool


def limits():
    return {each["filepath"]: each["num_threads"] for each in threadpool_info()}


def blas_limits():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_pool_follows_the_limit_in_force():
    with threadpool_limits(1), thread_pool(None):
        assert pool_size() == 1
    with threadpool_limits(1), thread_pool(3):
        assert pool_size() == 3


def test_blas_is_held_from_any_thread_and_then_released():
    def look():
        with thread_pool(2):
            return set().union(*parallel_map(lambda _: blas_limits(), range(4)))

    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = limits()
        assert look() == {1}
        assert [job.result() for job in [pool.submit(look) for _ in range(6)]] == [{1}] * 6
        assert limits() == before


def test_nested_work_never_oversubscribes():
    running, most = [], []

    def leaf(_):
        running.append(1)
        time.sleep(0.003)
        most.append(len(running))
        running.pop()

    with thread_pool(2):
        parallel_map(lambda _: parallel_map(leaf, range(5)), range(4))
    assert len(most) == 20
    assert max(most) == 2


def test_an_error_in_a_helper_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), thread_pool(2):
        parallel_map(lambda i: time.sleep(0.01) or 1 / (i - 1), range(4))


def test_same_model_from_any_number_of_threads(make_any):
    X, y = data_for(make_any, 1500, k=3)
    expected = output(make_any(n_jobs=1).fit(X, y), X)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda n: output(make_any(n_jobs=n).fit(X, y), X), [None, 2, 3]):
            assert_array_equal(found, expected)


def test_searches_in_two_threads_never_wait_for_each_other():
    barrier, (X, y) = threading.Barrier(2, timeout=20), wave(60)

    def kernel(A, B):
        barrier.wait()
        return gaussian(A, B)

    def search(_):
        grid = {"alpha": [0.01, 0.1, 1, 10]}
        return SRMSearchCV(Network(kernel=kernel), grid, error_score="raise").fit(X, y).best_score_

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(search, range(2))
    assert first == second


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_after_fork():
    X, y = blobs(2500)
    expected, context = output(KernelSVC().fit(X, y), X), multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(output(KernelSVC().fit(X, y), X)), daemon=True)
    child.start()
    assert_array_equal(queue.get(timeout=60), expected)
    child.join()


def slow_prediction():
    model, X = Network().fit(*wave(3000)), wave(4_000_000)[0]
    return lambda: model.predict(X)


def slow_fit(estimator, n, classes=0):
    X, y = blobs(n, classes, 20, 0.3) if classes else wave(n, 8)
    return lambda: estimator.fit(X, y)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize(
    "prepare",
    [
        lambda: slow_fit(KernelSVC(C=1000), 60_000, 4),
        lambda: slow_fit(EpsilonSVR(n_centers=1500), 300_000),
        lambda: slow_fit(Network(alpha=1e-7), 11_000),
        lambda: slow_fit(Network(alpha=1e-3), 40_000),
        lambda: slow_fit(Network(kernel=gaussian), 11_000),
        # One long round. Between short ones, Ctrl-C may strike while the standard library starts
        # a pool, which then loses its idle threads.
        lambda: slow_fit(SRMSearchCV(Network(), {"gamma": np.arange(1, 9)}, n_jobs=2), 5000),
        lambda: slow_fit(SRMSearchCV(n_jobs=2), 30_000, 2),
        slow_prediction,
    ],
)
def test_ctrl_c_leaves_nothing_behind(prepare):
    action, before, threads = prepare(), limits(), set(threading.enumerate())
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    press = threading.Timer(
        0.7, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT)
    )
    start = time.monotonic()
    press.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            action()
    finally:
        press.cancel()
        press.join()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - start < 5  # the work itself would take much longer
    assert set(threading.enumerate()) <= threads
    assert limits() == before
    assert np.isfinite(Network().fit(*wave()).objective_)


def test_overlapping_fits_leave_blas_as_they_found_it():
    X, y = blobs(300)
    with threadpool_limits(2), ThreadPoolExecutor(6) as pool:
        before = limits()
        list(pool.map(lambda n: KernelSVC().fit(X[:n], y[:n]).predict(X), [30, 300] * 100))
        assert limits() == before


AFTER_THE_MAIN_THREAD = """
import threading, numpy as np, slt_estimators as slt
X = np.random.default_rng(0).normal(size=(3000, 20))
def train():
    threading.main_thread().join()
    print(slt.KernelSVC(n_jobs=2).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0))
threading.Thread(target=train).start()
"""


def test_a_fit_works_after_the_main_thread_has_ended():
    assert float(subprocess.check_output([sys.executable, "-c", AFTER_THE_MAIN_THREAD])) > 0.9


def test_threads_are_not_lost_where_blas_shares_its_limit_with_openmp(monkeypatch):
    class Shared:
        """Stands for both an OpenMP build of OpenBLAS and its OpenMP library."""

        internal_api = "openblas"
        threading_layer = "openmp"
        limit = 6

        def get_num_threads(self):
            return self.limit

        def set_num_threads(self, limit):
            self.limit = limit

    library = Shared()
    monkeypatch.setattr("slt_estimators._runtime.blas._libraries", lambda api: [library])
    with single_threaded() as limits:
        assert (library.limit, min(limits)) == (1, 6)
    assert library.limit == 6


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
@pytest.mark.parametrize("kernel", ["rbf", "learned"])
def test_one_deadline_reaches_the_loops_of_every_worker(backend, kernel):
    """Unhindered, this search would take many minutes."""
    X, y = blobs(20_000, distance=0.1)
    search = SRMSearchCV(KernelSVC(kernel=kernel), {"C": 1e3 * np.arange(1, 99)}, cv=5, n_jobs=2)
    deadline = stopped_by(StopSignal(time.time() + 0.5))
    with pytest.raises(Stopped), joblib.parallel_config(backend=backend), deadline:
        search.fit(X, y)
    assert not hasattr(search, "cv_results_")


def test_the_holder_of_a_lock_gets_the_core_of_a_thread_that_waits_for_it(monkeypatch):
    monkeypatch.setattr(threads, "_cpu_count", lambda: 2)
    lock, is_busy, may_wait = threading.Lock(), threading.Event(), threading.Event()
    workers = set()

    def waiter():
        with thread_pool(2):
            is_busy.set()
            may_wait.wait()
            with holding(lock):
                pass

    def work(item):
        may_wait.set()
        workers.add(threading.current_thread())
        time.sleep(0.01 * (len(workers) == 1))

    with ThreadPoolExecutor(1) as other, thread_pool(2), holding(lock):
        other.submit(waiter)
        is_busy.wait()
        parallel_map(work, range(500))
    assert len(workers) == 2
