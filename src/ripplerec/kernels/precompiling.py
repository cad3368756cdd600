"""Compile some of Blend's kernels in a second process, while the first compiles the rest.

Numba compiles on one thread, and a small log's first fit is mostly that. Both share its cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ripplerec.process import usable_cores


@contextmanager
def compiling_ahead() -> Iterator[None]:
    if usable_cores() == 1:
        yield
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as helper:
        try:
            yield
        finally:
            helper.kill()


def compile_late_kernels() -> None:
    """Call, on no rows, those that come after reading: the fit's first, and then a list's."""
    import numpy as np

    from ripplerec.kernels import signals
    from ripplerec.kernels.csr import CSRPattern
    from ripplerec.kernels.lists import pick_varied
    from ripplerec.kernels.pairs import found_in, merged
    from ripplerec.kernels.products import product_at
    from ripplerec.kernels.ridge import ridge_weights
    from ripplerec.kernels.topk import ItemFilter, Ranking, listed_top, shared_top

    rows, (items, table) = CSRPattern.empty(0), Ranking.empty(0, 2)
    links, vectors = rows.weighted(), table.astype(np.int8)
    neighbors = *rows, table, *links, *rows, 0
    factors, terms = (*rows, table, vectors, rows.indptr, *rows), (rows.indptr, links.values)
    merged(rows, rows, 0)
    signals.neighbor_sums(*neighbors)
    signals.closeness_sums(*rows, vectors, 0, links.values, *rows)
    signals.factor_sums(*factors)
    found_in(rows, rows, 0)
    shared_top(Ranking.empty(1, 2), 2, ItemFilter(links.values, rows))
    listed_top(links, 2, links.values)
    ridge_weights(links, 0, rows.indices, rows, 1.0)
    pick_varied(0, 0, items, table, 0.0, 0, *links, *rows, rows.indices, items)
    signals.neighbor_terms(*neighbors, table, table, *terms)
    signals.factor_terms(*factors, table, *terms)
    product_at(links, links, rows, 0)


if __name__ == "__main__":
    from ripplerec.process import load_numba_without_blas

    load_numba_without_blas()
    compile_late_kernels()
