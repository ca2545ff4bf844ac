"""Hold BLAS to one thread while any fit runs, and put its limits back afterwards.

Most BLAS builds have one limit for the whole process, so concurrent fits have to share this state.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries(user_api: str) -> list[Any]:
    return ThreadpoolController().select(user_api=user_api).lib_controllers


def _set_limit(library: Any, limit: int) -> None:
    """From 3.8, threadpoolctl obeys only the first thread to set a limit, until cleared."""
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(limit)
    clear(force=True)


class _Holders:
    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.original: dict[Any, int] = {}
        #: Libraries that were seen unlimited by one thread while another held them.
        self.per_thread: set[Any] = set()

    def enter(self, seen: dict[Any, int]) -> None:
        seen.update({library: library.get_num_threads() or 1 for library in _libraries("blas")})
        if self.count == 1:
            self.original = dict(seen)
        for library, limit in seen.items():
            if limit != 1:
                self.per_thread.update([library] * (self.count > 1))
                _set_limit(library, 1)

    def leave(self, seen: dict[Any, int]) -> None:
        for library, limit in seen.items():
            if library not in self.per_thread:
                limit = 1 if self.count else self.original.get(library, 1)
            if limit != 1:
                _set_limit(library, limit)
        if not self.count:
            self.original, self.per_thread = {}, set()

    def after_fork(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.leave(self.original)


_holders = _Holders()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_holders.after_fork)


@contextmanager
def single_threaded() -> Iterator[list[int]]:
    """Hold BLAS to one thread, and yield the BLAS and OpenMP limits that were in force."""
    seen: dict[Any, int] = {}
    try:
        with _holders.lock:
            _holders.count += 1
            _holders.enter(seen)
            limits = [max(limit, _holders.original.get(lib, 1)) for lib, limit in seen.items()]
        yield limits + [library.get_num_threads() for library in _libraries("openmp")]
    finally:
        with _holders.lock:
            _holders.count -= 1
            _holders.leave(seen)


def limit_this_thread() -> None:
    """For a thread that lives within `single_threaded`, where limits may be per thread."""
    with _holders.lock:
        for library in _libraries("blas"):
            if library.get_num_threads() != 1:
                _set_limit(library, 1)
