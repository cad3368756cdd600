"""Where and how torch runs during one fit."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ripplerec.errors import InputError, suggestion
from ripplerec.kernels.threads import thread_count

DEVICES = ("auto", "cpu", "cuda")

# torch's generator and thread count belong to the process, so fits take turns.
_turn = threading.RLock()


def choose_device(name: str) -> torch.device:
    if name not in DEVICES:
        raise InputError(f"There is no device {name!r}. {suggestion(name, DEVICES)}")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if name == "cuda":
        cause = "finds no GPU" if torch.version.cuda else "was built without CUDA"
        raise InputError(f"The device is 'cuda', but this torch {cause}. Use 'cpu' or 'auto'.")
    return torch.device("cpu")


@contextmanager
def session(seed: int, device: str) -> Iterator[torch.device]:
    """Seed torch and hold it to our thread count. The caller's state comes back afterwards.

    Build the network inside the block, so that the seed decides its first weights too.
    """
    chosen = choose_device(device)
    gpus = [chosen.index] if chosen.type == "cuda" else []
    with _turn, torch.random.fork_rng(gpus), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        threads = torch.get_num_threads()
        torch.set_num_threads(thread_count())
        torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are slow.
        try:
            yield chosen
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)
            _return_freed_memory()


def _return_freed_memory() -> None:
    """Aligned tensors leave holes in glibc's heap, which the rest of a fit cannot reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
