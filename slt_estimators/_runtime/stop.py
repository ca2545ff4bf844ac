"""One stop flag and one deadline, which every long loop reads through `checkpoint`.

A thread has at most one signal in force. Helper threads and joblib's workers adopt their caller's.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .._typing import Item

#: The slowest items are dates in text, of which this many take a twentieth of a second.
_ITEMS_PER_CHECKPOINT = 1000


class Stopped(BaseException):
    """Ends work whose caller has given up, or whose time is up. No handler of errors takes it."""


class StopSignal:
    """Due once it is set, at its deadline, or when the signal around it is due.

    Parameters
    ----------
    deadline : float
        As ``time.time()`` counts in this process.
    outer : StopSignal, optional
    """

    def __init__(self, deadline: float = math.inf, outer: StopSignal | None = None) -> None:
        self.deadline: float = deadline if outer is None else min(deadline, outer.deadline)
        self._outer = outer
        self._is_set = False

    def set(self) -> None:
        self._is_set = True

    @property
    def is_due(self) -> bool:
        if self._is_set or time.time() >= self.deadline:
            return True
        return self._outer is not None and self._outer.is_due

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.time()

    def __reduce__(self) -> tuple[Callable[[float], StopSignal], tuple[float]]:
        """Only the time that is left can reach another process, whose clock may differ."""
        return _due_in, (self.seconds_left,)


def _due_in(seconds: float) -> StopSignal:
    return StopSignal(time.time() + seconds)


class _ThreadState(threading.local):
    signal: StopSignal | None = None


_thread = _ThreadState()


def signal_in_force() -> StopSignal | None:
    return _thread.signal


@contextmanager
def stopped_by(signal: StopSignal) -> Iterator[None]:
    """Put a signal in force in this thread."""
    outer = _thread.signal
    _thread.signal = signal
    try:
        yield
    finally:
        _thread.signal = outer


def checkpoint() -> None:
    """Stop here if the signal is due. Long loops call this several times a second."""
    signal = _thread.signal
    if signal is not None and signal.is_due:
        raise Stopped


def stoppable(items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items of a Python loop that is too tight for a `checkpoint` at each."""
    for count, item in enumerate(items):
        if not count % _ITEMS_PER_CHECKPOINT:
            checkpoint()
        yield item
