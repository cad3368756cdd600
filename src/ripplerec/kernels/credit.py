"""Which items of a history a graph model's score came from."""

import numpy as np

from ripplerec.kernels.compiling import vector_kernel
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.products import insert_term
from ripplerec.kernels.topk import Ranking


def credit_history(
    likes: CSRPattern,
    rows: Array,
    origins: Array,
    terms: Array,
    vectors: Array,
    pulls: Array,
    n: int,
) -> Ranking:
    """For each candidate of each group, the n items of `likes[rows[group]]` with the most credit.

    An item's credit is its vector times `pulls[group, candidate]`, plus those of
    `terms[group, candidate]` whose `origins[group]` it is. Origin -1 is no item.
    """
    best = Ranking.empty(terms.shape[0] * terms.shape[1], n)
    _credit_history(*likes, rows, origins, terms, vectors, pulls, *best)
    return best


@vector_kernel
def _credit_history(
    indptr: Array, liked: Array, rows: Array, origins: Array, terms: Array,
    vectors: Array, pulls: Array, sources: Array, credits: Array,
) -> None:  # fmt: skip
    n_candidates = terms.shape[1]
    for group, row in enumerate(rows):
        history = liked[indptr[row] : indptr[row + 1]]
        places = np.searchsorted(history, origins[group])
        sums = np.empty(len(history), np.float32)
        for candidate in range(n_candidates):
            sums[:] = 0
            for slot, place in enumerate(places):
                if origins[group, slot] >= 0:
                    sums[place] += terms[group, candidate, slot]
            for place, item in enumerate(history):
                credit = sums[place]
                for column in range(vectors.shape[1]):
                    credit += vectors[item, column] * pulls[group, candidate, column]
                insert_term(sources, credits, group * n_candidates + candidate, item, credit)
