"""The memory budget: ``cache_size``, or what the machine has free if that is less.

One rule divides it. A solver holds one *main* array, such as a Gram matrix, its row cache, a factor
or stored features. Beside that there is room for one array that is *kept* because it saves time.
While a solver is at work, its *working* matrices take that room. Everything else is computed in
*blocks* of rows.
"""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

#: In bytes, as scikit-learn's ``cache_size`` counts it.
MB = 2**20
#: In bytes, on the usual CPUs.
_CACHE_LINE = 64

#: The share of the budget for the main array.
MAIN_SHARE = 3 / 4
#: The share for what is kept beside it.
KEPT_SHARE = 1 - MAIN_SHARE
#: The share for a working matrix, such as a Hessian or a working set. Two may be held at once.
WORKING_SHARE = KEPT_SHARE / 2
#: The share for a block of rows, from which several arrays of its size are made.
BLOCK_SHARE = 1 / 16
#: The most bytes in a block, however large the budget. Larger ones are no faster.
_LARGEST_BLOCK = 16 * MB
#: However small the budget, a block has this many rows, or Python's overhead would dominate.
_FEWEST_BLOCK_ROWS = 8

#: The budget is at most this share of the free memory. The rest is left to the data, the results
#: and other programs.
_SHARE_OF_FREE = 0.7
#: A reading of the free memory is reused for this long, since taking one costs as much as a small
#: prediction.
_SECONDS_TRUSTED = 0.25

#: This much memory is taken to be free in any case, so a smaller result needs no reading.
_LEAST_FREE = MB

#: For each version of cgroups: its mount, and the files of the limit and the usage.
_CGROUPS = (
    ("/sys/fs/cgroup", "memory.max", "memory.current"),
    ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
)


class TooLargeError(ValueError, MemoryError):
    """A problem that was refused, before any work on it, because it is past a stated limit."""


def _field(path: Path, name: str) -> int:
    """Return the number that follows ``name`` in a file of Linux's."""
    words = path.read_text().split()
    return int(words[words.index(name) + 1])


def _free_in_cgroups() -> Iterator[int]:
    """Yield the free bytes of this cgroup and each one above. Cached files count as free."""
    own = {line.split(":")[-1] for line in Path("/proc/self/cgroup").read_text().splitlines()}
    groups = {each for name in own for each in (Path(name), *Path(name).parents)}
    for group in groups:
        for mount, limit_file, usage_file in _CGROUPS:
            folder = Path(f"{mount}{group}")
            with suppress(OSError, ValueError):  # no such group, or a limit of "max"
                unused = int((folder / limit_file).read_text()) - int(
                    (folder / usage_file).read_text()
                )
                cached = (
                    _field(folder / "memory.stat", n) for n in ("inactive_file", "active_file")
                )
                yield unused + sum(cached)


@lru_cache(maxsize=1)
def _read_free_memory(address_limit: int, data_limit: int, when: tuple[int, float]) -> float:
    """Return the fewest free bytes under any limit. ``when`` only keys the cache."""
    free = [math.inf]
    with suppress(OSError, ValueError):
        free.append(1024 * _field(Path("/proc/meminfo"), "MemAvailable:"))
        for limit, used in ((address_limit, "VmSize:"), (data_limit, "VmData:")):
            if limit >= 0:
                free.append(limit - 1024 * _field(Path("/proc/self/status"), used))
        free += _free_in_cgroups()
    return max(min(free), _LEAST_FREE)


def _free_memory() -> float:
    """Bytes that this process may still take. Only Linux tells; elsewhere, infinity."""
    if sys.platform != "linux":
        return math.inf
    import resource

    address_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    data_limit, _ = resource.getrlimit(resource.RLIMIT_DATA)
    return _read_free_memory(
        address_limit, data_limit, (os.getpid(), time.monotonic() // _SECONDS_TRUSTED)
    )


def budget_of(cache_size: float) -> float:
    """Return the working memory in bytes for a ``cache_size`` in MB."""
    return min(cache_size * MB, _SHARE_OF_FREE * _free_memory())


def rows_per_block(row_size: float, budget: float) -> int:
    """Return how many rows of this many float64 numbers make a block."""
    n_bytes = min(BLOCK_SHARE * budget, _LARGEST_BLOCK)
    return max(int(n_bytes / (8 * row_size)), _FEWEST_BLOCK_ROWS)


def require(size: float, budget: float, what: str, advice: str) -> None:
    """Refuse work that needs ``size`` bytes, if that is more than the budget."""
    if size > budget:
        raise TooLargeError(
            f"{what} needs {math.ceil(size / MB):,} MB, but cache_size and the free memory allow "
            f"{budget / MB:,.1f} MB. {advice}"
        )


def require_result(size: float, what: str, advice: str) -> None:
    """Refuse a result, which the budget does not cover, that is larger than the free memory."""
    if size > _LEAST_FREE and size > (free := _free_memory()):
        raise TooLargeError(
            f"{what} needs {math.ceil(size / MB):,} MB, but {free / MB:,.0f} MB are free. {advice}"
        )


def aligned_bytes(count: int) -> np.ndarray:
    """Return empty bytes that start on a cache line, so that no vector of them lies across two."""
    buffer = np.empty(count + _CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE :][:count]
