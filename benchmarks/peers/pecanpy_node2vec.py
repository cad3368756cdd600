"""One node2vec space from PecanPy's walks and gensim's skip-gram."""

import json
import os
import sys

import numpy as np
from pecanpy.pecanpy import SparseOTF

from benchmarks.harness import peak_gib, seconds

if __name__ == "__main__":
    source, target, p, q = sys.argv[1:]
    walker = SparseOTF(float(p), float(q), workers=len(os.sched_getaffinity(0)), random_state=0)
    walker.read_npz(source, weighted=True)
    walker.simulate_walks(1, 1)
    # PecanPy compiles on every call. Walks of one step take little else, so they measure that.
    compiling = seconds(lambda: walker.simulate_walks(1, 1))
    # Its walk length counts steps, where ours counts nodes.
    spent = seconds(
        lambda: np.save(target, walker.embed(dim=32, num_walks=10, walk_length=19, window_size=5))
    )
    print(json.dumps({"seconds": spent - compiling, "peak": peak_gib()}))
