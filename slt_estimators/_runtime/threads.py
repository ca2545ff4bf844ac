"""The threads of one fit or prediction.

Inside ``with thread_pool(n_jobs)``, BLAS is held to one thread and `parallel_map` spreads work over
ours. Every thread has ended when the block is left, however it is left.

``ThreadPoolExecutor.map`` does not serve. Its caller sleeps instead of working, nested calls
deadlock or oversubscribe, and it takes no work once the main thread has ended.
"""

from __future__ import annotations

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from queue import SimpleQueue

import joblib

from .._typing import Item, Result
from . import costs
from .blas import limit_this_thread, single_threaded
from .stop import StopSignal, checkpoint, signal_in_force, stopped_by

Work = Callable[[], None]

_cpu_count = cache(joblib.cpu_count)


class _ThreadState(threading.local):
    pool: _Pool | None = None


class _ProcessState:
    """The pools at work in this process, so that together they do not oversubscribe it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.pools: set[_Pool] = set()


_thread = _ThreadState()
_process = _ProcessState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.reset)


class _Pool:
    """Helpers for one calling thread. At most ``size`` threads work at once, the caller included.

    A thread that waits for its helpers lends its place to the others, so calls may nest.
    """

    def __init__(self, size: int, signal: StopSignal) -> None:
        self.size = size
        self.signal = signal
        self.n_working = 1
        self._n_open_tasks = 0
        self._tasks: SimpleQueue[tuple[Future, Work] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def start_helpers(self, work: Work, wanted: int) -> list[Future]:
        """Start up to ``wanted`` helpers, as far as this pool and the machine have room."""
        if self.n_working >= self.size:
            return []
        with _process.lock:
            n_working_anywhere = sum(pool.n_working for pool in list(_process.pools))
            room_on_machine = max(self.size, _cpu_count()) - n_working_anywhere
            count = max(min(wanted, self.size - self.n_working, room_on_machine), 0)
            self.n_working += count
            self._n_open_tasks += count
            n_missing = self._n_open_tasks - len(self._threads)
            new = [threading.Thread(target=self._serve, name="slt") for _ in range(n_missing)]
            self._threads += new
        helpers: list[Future] = [Future() for _ in range(count)]
        for helper in helpers:
            self._tasks.put((helper, work))
        for thread in new:
            thread.start()
        return helpers

    def wait_for(self, helpers: list[Future]) -> None:
        """Cancel the helpers that have not begun, wait for the others, and raise their errors."""
        begun = [helper for helper in helpers if not helper.cancel()]
        self._close_tasks(len(helpers) - len(begun))
        with self.waiting():
            wait(begun)
        for helper in begun:
            helper.result()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        with _process.lock:
            self.n_working -= 1
        try:
            yield
        finally:
            with _process.lock:
                self.n_working += 1

    def close(self) -> None:
        for _ in range(len(self._threads)):
            self._tasks.put(None)
        for thread in self._threads:  # a helper may add to the list meanwhile
            self._tasks.put(None)
            if thread.is_alive():
                thread.join()

    def _close_tasks(self, count: int) -> None:
        with _process.lock:
            self.n_working -= count
            self._n_open_tasks -= count

    def _serve(self) -> None:
        limit_this_thread()
        _thread.pool = self
        with stopped_by(self.signal):
            while (task := self._tasks.get()) is not None:
                self._run(*task)
                del task  # or an idle thread would keep the work's arrays alive

    def _run(self, helper: Future, work: Work) -> None:
        if not helper.set_running_or_notify_cancel():
            return
        try:
            work()
        except BaseException as error:
            self._close_tasks(1)
            helper.set_exception(error)
        else:
            self._close_tasks(1)
            helper.set_result(None)


def _size_for(n_jobs: int | None, limits: list[int]) -> int:
    if n_jobs is None:
        return max(min([_cpu_count(), *limits]), 1)
    if n_jobs < 0:
        return max(_cpu_count() + 1 + n_jobs, 1)
    return n_jobs


@contextmanager
def thread_pool(n_jobs: int | None) -> Iterator[None]:
    """Provide the threads for `parallel_map`. Within another pool, keep that one."""
    if _thread.pool is not None:
        yield
        return
    signal = StopSignal(outer=signal_in_force())
    with single_threaded() as limits, stopped_by(signal):
        pool = _Pool(_size_for(n_jobs, limits), signal)
        try:
            _thread.pool = pool
            _process.pools.add(pool)
            yield
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C, after which nobody waits for helpers
                signal.set()
            raise
        finally:
            _thread.pool = None
            _process.pools.discard(pool)
            pool.close()


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Hold a lock. While this thread waits for it, the holder may use its core."""
    with ExitStack() as held:
        with nullcontext() if _thread.pool is None else _thread.pool.waiting():
            held.enter_context(lock)
        yield


def pool_size() -> int:
    """The most threads that `parallel_map` will use here."""
    return 1 if _thread.pool is None else _thread.pool.size


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], parallel: bool = True
) -> list[Result]:
    """Return ``[function(item) for item in items]``, computed by whichever threads are free."""
    items = list(items)
    if len(items) == 1:
        checkpoint()
        return [function(items[0])]
    return _share_out(function, deque(enumerate(items)), _thread.pool if parallel else None)


def _share_out(
    function: Callable[[Item], Result], queue: deque[tuple[int, Item]], pool: _Pool | None
) -> list[Result]:
    results: dict[int, Result] = {}
    helpers: list[Future] = []

    def work(before_each: Work = checkpoint) -> None:
        try:
            while True:
                before_each()
                try:
                    position, item = queue.popleft()
                except IndexError:
                    return
                results[position] = function(item)
        finally:
            queue.clear()  # after an error, the other threads take no more items

    def recruit() -> None:
        """The caller keeps asking, since a core that was busy may come free."""
        checkpoint()
        if pool is not None and not helpers and len(queue) > 1:
            helpers.extend(pool.start_helpers(work, len(queue) - 1))

    try:
        work(recruit)
    except Exception:  # the caller may carry on, so the helpers must be out of its data
        if pool is not None and helpers:
            pool.wait_for(helpers)
        raise
    if pool is not None and helpers:
        pool.wait_for(helpers)
    return [results[position] for position in range(len(results))]


def slices(stop: int, step: float, start: int = 0) -> list[slice]:
    """Cut ``range(start, stop)`` into pieces of at most ``step``."""
    size = max(int(step), 1)
    return [slice(i, min(i + size, stop)) for i in range(start, stop, size)]


def pieces(
    n_rows: int, row_cost: float, fewest_rows: int | None = None, multiple: int = 1
) -> list[slice]:
    """Cut rows into pieces that are worth a thread, and quick to interrupt.

    Parameters
    ----------
    n_rows : int
    row_cost : float
        Nanoseconds for each row.
    fewest_rows : int, optional
        About the shortest piece on which the work is efficient.
    multiple : int, default=1
        Every piece but the last has a multiple of this many rows.

    Returns
    -------
    list of slice
        One piece, or about an even number of them.
    """
    fewest_rows = fewest_rows or costs.FEWEST_ROWS_PER_PIECE
    total_cost = n_rows * row_cost
    if total_cost < 2 * costs.SHORTEST_PIECE or n_rows < 2 * fewest_rows:
        return [slice(0, n_rows)]
    # The square root balances the cost of handing out pieces against the wait for the last one.
    count = math.sqrt(total_cost / costs.SHORTEST_PIECE)
    count = max(count, total_cost / costs.LONGEST_PIECE)
    count = min(count, n_rows / fewest_rows)
    even_count = 2 * math.ceil(count / 2)
    return slices(n_rows, multiple * math.ceil(n_rows / even_count / multiple))
