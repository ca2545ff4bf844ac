"""The memory budget: ``cache_size``, or what the machine has free if that is less."""

from __future__ import annotations

import math
from contextlib import suppress
from pathlib import Path

MB = 2**20

#: Any machine is taken to have this much free, which spares small fits a look at the system.
_ALWAYS_FREE = 1024 * MB
#: The budget leaves the rest of the free memory to the data, the results and other programs.
_SHARE_OF_FREE = 0.7


class TooLargeError(ValueError, MemoryError):
    """A problem that was refused, before allocating, because it cannot fit in memory."""


def _free_memory() -> float:
    """Bytes that this process may still take. Only Linux tells; elsewhere, infinity."""
    limits = [math.inf]
    with suppress(OSError, IndexError, ValueError):
        kilobytes = Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]
        limits.append(1024 * int(kilobytes))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def budget_of(cache_size: float) -> float:
    """Return the working memory in bytes for a ``cache_size`` in MB."""
    asked = cache_size * MB
    if asked <= _ALWAYS_FREE:
        return asked
    return min(asked, _SHARE_OF_FREE * _free_memory())


def require(size: float, budget: float, what: str, advice: str) -> None:
    """Refuse work that needs ``size`` bytes, if that is more than the budget."""
    if size > budget:
        raise TooLargeError(
            f"{what} needs {math.ceil(size / MB):,} MB, but cache_size and the free memory allow "
            f"{budget / MB:,.1f} MB. {advice}"
        )


def require_result(size: float, what: str, advice: str) -> None:
    """Refuse a result, which the budget does not cover, that is larger than the free memory."""
    if size > _ALWAYS_FREE and size > (free := _free_memory()):
        raise TooLargeError(
            f"{what} needs {math.ceil(size / MB):,} MB, but {free / MB:,.0f} MB are free. {advice}"
        )
