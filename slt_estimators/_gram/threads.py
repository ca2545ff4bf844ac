"""The threads of one fit or prediction.

Inside ``with team(n_jobs)``, BLAS is held to one thread and `share` spreads work over ours. A
thread that runs out of work lends its place to the others, so calls may nest without
oversubscribing. Every thread has ended when the block is left, however it is left.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import joblib

from .blas import limit_this_thread, single_threaded

T = TypeVar("T")

_local = threading.local()
_cpu_count = cache(joblib.cpu_count)


class _Census:
    """The teams at work in this process, so that together they do not oversubscribe it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.teams: set[_Team] = set()


_census = _Census()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Census.__init__(_census))


class Cancelled(BaseException):
    """Ends the work of a thread whose caller has given up."""


class _Team:
    def __init__(self, size: int, cancelled: threading.Event) -> None:
        self.size, self.cancelled, self.busy = size, cancelled, 1
        self.pool: ThreadPoolExecutor | None = None

    def count(self, change: int) -> None:
        with _census.lock:
            self.busy += change

    def recruit(self, work: Callable[[], None], wanted: int) -> list[Future]:
        """Start up to ``wanted`` helpers, as far as this team and the machine have room."""
        with _census.lock:
            everyone = sum(each.busy for each in list(_census.teams))
            room = min(wanted, self.size - self.busy, max(self.size, _cpu_count()) - everyone)
            if room <= 0:
                return []
            self.busy += room
            self.pool = self.pool or ThreadPoolExecutor(4 * self.size, "slt", limit_this_thread)
        return [self.pool.submit(self._help, work) for _ in range(room)]

    def _help(self, work: Callable[[], None]) -> None:
        _local.team, _local.cancelled = self, self.cancelled
        try:
            work()
        finally:
            self.count(-1)

    def dismiss(self, helpers: list[Future]) -> None:
        """Wait for the helpers, and raise what they raised."""
        started = [helper for helper in helpers if not helper.cancel()]
        self.count(len(started) - len(helpers) - 1)
        wait(started)
        self.count(1)
        for helper in started:
            helper.result()


def _team_size(n_jobs: int | None, limits: list[int]) -> int:
    if n_jobs is None:
        return max(min([_cpu_count(), *limits]), 1)
    return n_jobs if n_jobs > 0 else max(_cpu_count() + 1 + n_jobs, 1)


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Let another thread stop this one's work by setting ``event``."""
    outer = getattr(_local, "cancelled", None)
    _local.cancelled = event
    try:
        yield
    finally:
        _local.cancelled = outer


@contextmanager
def team(n_jobs: int | None) -> Iterator[None]:
    """Provide the threads for `share`. Within another team, keep that one."""
    if getattr(_local, "team", None) is not None:
        yield
        return
    outer = getattr(_local, "cancelled", None)
    with single_threaded() as limits:
        own = _Team(_team_size(n_jobs, limits), outer or threading.Event())
        try:
            _local.team, _local.cancelled = own, own.cancelled
            _census.teams.add(own)
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                own.cancelled.set()
            raise
        finally:
            _local.team, _local.cancelled = None, outer
            _census.teams.discard(own)
            if own.pool is not None:
                own.pool.shutdown()


def team_size() -> int:
    """The most threads that `share` will use here."""
    own = getattr(_local, "team", None)
    return own.size if own else 1


def checkpoint() -> None:
    """Stop here if the caller was interrupted. Long loops call this several times a second."""
    cancelled = getattr(_local, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise Cancelled


def share(function: Callable[[T], Any], items: Iterable[T], parallel: bool = True) -> list[Any]:
    """Return ``[function(item) for item in items]``, computed by whichever threads are free."""
    queue = deque(enumerate(items))
    results: list[Any] = [None] * len(queue)

    def work() -> None:
        try:
            while True:
                checkpoint()
                try:
                    index, item = queue.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            queue.clear()

    own = getattr(_local, "team", None)
    helpers = own.recruit(work, len(queue) - 1) if own and parallel and len(queue) > 1 else []
    if own is None or not helpers:
        work()
        return results
    try:
        work()
    except Exception:  # the caller may carry on, so the helpers must be out of its data
        own.dismiss(helpers)
        raise
    own.dismiss(helpers)
    return results


def slices(stop: int, step: float, start: int = 0) -> list[slice]:
    """Cut ``range(start, stop)`` into pieces of at most ``step``."""
    size = max(int(step), 1)
    return [slice(i, min(i + size, stop)) for i in range(start, stop, size)]
