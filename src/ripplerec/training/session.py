"""torch's device, threads and seed for one fit, isolated from the calling program's.

Settings of the calling thread are changed and put back. Those of the whole process, such as the
random generator and the default dtype, are neither used nor changed.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import torch
from threadpoolctl import ThreadpoolController

from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.threads import thread_count
from ripplerec.process import return_freed_memory

DEVICES = ("auto", "cpu", "cuda")
OMP_PAUSE_SOFT = 1

_generator: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)
_counting = threading.Lock()


def choose_device(name: str) -> torch.device:
    """A GPU is used only when asked for by name, so "auto" is the CPU."""
    if name not in DEVICES:
        raise InputError(f"There is no device {name!r}. {suggestion(name, DEVICES)}")
    if name != "cuda":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"The device is 'cuda', but this torch {cause}. Use 'cpu'.")
    return torch.device("cuda", torch.cuda.current_device())


def generator() -> torch.Generator | None:
    """The session's source of random numbers. Pass it to every draw."""
    return _generator.get()


@contextmanager
def session(seed: int, device: str) -> Iterator[torch.device]:
    """One fit. Build the network inside it, so that the seed decides its first weights too."""
    chosen = choose_device(device)
    token = _generator.set(torch.Generator(chosen).manual_seed(seed))
    try:
        with (
            plain_torch(thread_count()),
            torch.inference_mode(False),
            torch.enable_grad(),
            _flushing_denormals(),
        ):
            yield chosen
    finally:
        _generator.reset(token)
        return_freed_memory()  # Aligned tensors leave holes that the rest of a fit cannot reuse.


@contextmanager
def plain_torch(threads: int) -> Iterator[None]:
    """Run torch on so many threads, in full precision, with new tensors on the CPU."""
    with ExitStack() as stack:
        if (before := own_threads()) != threads:
            _set_own_threads(threads)
            stack.callback(_set_own_threads, before)
        if torch.get_default_device().type != "cpu":  # Not always, as this slows every call.
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        yield


def own_threads() -> int:
    """How many threads torch gives the calling one."""
    with _counting:
        return torch.get_num_threads()


def _set_own_threads(count: int) -> None:
    """`set_num_threads` also sets the count that new threads start with, so that is put back."""
    with _counting, ThreadPoolExecutor(1) as other:
        default = other.submit(torch.get_num_threads).result()
        torch.set_num_threads(count)
        other.submit(torch.set_num_threads, default).result()


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """Adam's moments decay into denormal numbers, which are slow."""
    # torch has no way to read the flag but to try it.
    before = (torch.tensor(1e-30, dtype=torch.float32) * 1e-10).item() == 0
    _set_flush_denormal(True)
    try:
        yield
    finally:
        _set_flush_denormal(before)


def _set_flush_denormal(on: bool) -> None:
    """The flag is per thread. OpenMP's workers copy it as they start, so they must start again."""
    torch.set_flush_denormal(on)
    for openmp in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if pause := getattr(openmp.dynlib, "omp_pause_resource_all", None):  # since OpenMP 5
            pause(OMP_PAUSE_SOFT)
