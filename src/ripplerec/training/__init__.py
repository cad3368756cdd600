"""The one torch loop, with its samplers, losses and propagation."""

import os
from pathlib import Path

# A step on a large graph spends half of its time faulting in the pages of fresh tensors, unless
# they are huge pages. torch reads this when it first allocates.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
