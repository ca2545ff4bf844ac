"""Hold BLAS to one thread while any fit runs, and put its limits back afterwards.

``threadpoolctl.threadpool_limits`` does not serve. Most BLAS builds have one limit for the whole
process, and when two such contexts overlap, the second restores the first one's limit of 1. It also
looks the libraries up again on every entry, which takes as long as a small fit.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

Limits = dict[LibController, int]


@cache
def _libraries(user_api: str) -> list[LibController]:
    return ThreadpoolController().select(user_api=user_api).lib_controllers


@cache
def _is_per_thread(library: LibController) -> bool:
    """Whether each thread has its own limit, as threadpoolctl documents for these two."""
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _set_limit(library: LibController, limit: int) -> None:
    """From 3.8, threadpoolctl obeys only the first thread to set a limit, until that is cleared."""
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(limit)
    clear(force=True)


def _lower_limits(lowered: Limits) -> None:
    """Set every limit to 1. Each is noted in ``lowered`` first, in case Ctrl-C comes between."""
    for library in _libraries("blas"):
        limit = library.get_num_threads() or 1
        if limit != 1:
            lowered[library] = limit
            _set_limit(library, 1)


class _ProcessState:
    """The fits that hold BLAS, and the limits that the last of them will restore."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: set[object] = set()
        self.to_restore: Limits = {}

    def release(self, holder: object, lowered: Limits) -> None:
        self.holders.discard(holder)
        for library, limit in lowered.items():
            if _is_per_thread(library):
                _set_limit(library, limit)
            else:
                self.to_restore.setdefault(library, limit)
        while self.to_restore and not self.holders:
            _set_limit(*self.to_restore.popitem())

    def after_fork(self) -> None:
        """The threads that held BLAS do not exist in the child."""
        self.lock = threading.Lock()
        self.holders.clear()
        self.release(None, {})


_process = _ProcessState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.after_fork)


@contextmanager
def single_threaded() -> Iterator[list[int]]:
    """Hold BLAS to one thread, and yield the BLAS and OpenMP limits that the caller had set."""
    holder = object()
    lowered: Limits = {}
    # These are read first, since an OpenMP build of OpenBLAS lowers them along with its own.
    openmp_limits = [library.get_num_threads() for library in _libraries("openmp")]
    try:
        with _process.lock:
            _process.holders.add(holder)
            _lower_limits(lowered)
            for library in [each for each in lowered if not _is_per_thread(each)]:
                _process.to_restore[library] = lowered.pop(library)
            found = _process.to_restore | lowered
        blas_limits = [found.get(library, 1) for library in _libraries("blas")]
        yield blas_limits + openmp_limits
    finally:
        with _process.lock:
            _process.release(holder, lowered)


def limit_this_thread() -> None:
    """For a new thread that lives and ends within `single_threaded`."""
    for library in filter(_is_per_thread, _libraries("blas")):
        _set_limit(library, 1)
