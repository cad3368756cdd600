"""What belongs to the whole process: its cores, its forks, and the one place that tunes it.

The library tunes nothing by itself. The CLI, the server and the benchmarks own their processes,
and call `tune`.
"""

import gc
import math
import os
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from ripplerec import container
from ripplerec.errors import RipplerecError

KEPT_BYTES = 31 * 2**20  # just under the most that glibc adapts to; see mallopt(3)
# How long a busy thread may keep the event loop waiting for the interpreter. Python's is 5 ms.
SWITCH_SECONDS = 0.0005

_is_tuned = False
_cpu_limit = cache(container.cpu_limit)
_first_process = cache(os.getpid)  # A forked child inherits the answer.


def usable_cores() -> int:
    """The cores that the machine, the container's quota and OMP_NUM_THREADS all allow."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # It may be a list.
    if asked.isdecimal() and int(asked):
        cores = min(cores, int(asked))
    return cores if cores <= _cpu_limit() else math.ceil(_cpu_limit())


def is_forked() -> bool:
    """Whether this process was forked after the library was first used."""
    return os.getpid() != _first_process()


def require_unforked() -> None:
    """Stop in a forked child, as it could hang.

    It has Polars' thread pools without their threads, perhaps a held lock, and SQLite
    connections that must not cross a fork.
    """
    if is_forked():
        raise RipplerecError(
            "This process was forked from one that had used ripplerec, and Polars can hang after "
            "a fork. Start workers with multiprocessing's 'spawn' or 'forkserver', or load the "
            "model only after the fork."
        )


def tune() -> None:
    """Tune this process, and those that it starts, for ripplerec's work.

    Call it before importing NumPy, Polars or torch, which read their settings only once.
    """
    global _is_tuned
    _is_tuned = True
    # BLAS and torch know nothing of a container's quota, nor Polars of OMP_NUM_THREADS.
    if (cores := usable_cores()) < (os.cpu_count() or 1):
        for name in ("OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
            os.environ.setdefault(name, str(cores))
    # A training step on a large graph spends half of its time faulting in the pages of fresh
    # tensors, unless they are huge pages.
    if Path("/sys/kernel/mm/transparent_hugepage").exists():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # glibc gives a block's scratch back to the system, to be faulted in again for the next one,
    # unless it has seen a larger allocation freed. That is a quarter of Blend's time for lists.
    bytes(KEPT_BYTES)
    # A short command spends much of its time collecting garbage among freshly imported modules.
    gc.set_threshold(200_000)


def tune_for_requests() -> None:
    """Trade throughput for short waits, in a server that has loaded its model."""
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # A full collection would else visit every imported module, in mid-request.
    gc.set_threshold(10_000)


def load_numba_without_blas() -> None:
    """Numba imports scipy.linalg only to learn whether its np.correlate may call BLAS.

    That takes a fifth of a short command, and no kernel of ours would use the answer.
    """
    probed = "scipy.linalg.cython_blas"
    sys.modules[probed] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[probed]


def return_freed_memory() -> None:
    """In a tuned process, give the holes in glibc's heap back to the system."""
    import ctypes
    import platform

    if _is_tuned and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
