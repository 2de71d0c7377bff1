"""Makes good use of a few cores. The libraries that do the work release Python's lock while they do."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def tune_process() -> None:
    """For Flowprism's own processes, before torch is imported."""
    # Waiting threads should sleep, not spin: the stages share the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Our garbage is arrays, which hold no cycles. Looking for those slows the imports and the exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A thread that returns from a library call would otherwise wait 5 ms for one that runs Python.
    sys.setswitchinterval(0.0005)
    # By default glibc hands each large array back to the kernel, and the next window faults it in again.
    # That was a fifth of the time of `detect`.
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 1 << 30), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each next item in a thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def side_by_side(work: Callable[[T], U], items: Iterator[T]) -> Iterator[U]:
    """`map` in two threads. It takes only as many items ahead as it can work on."""
    with ThreadPoolExecutor(2) as pool:
        coming: deque[Future[U]] = deque()
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > 2:
                yield coming.popleft().result()
        yield from (result.result() for result in coming)
