"""BM25 by bm25s, with Snowball stemming: the top 10 titles for each query of a JSON file.

It is run plain, and with a bonus for popularity whose weight the tuning queries choose.
"""

import json
import sys
from pathlib import Path

import bm25s
import numpy as np
import Stemmer

PRIORS = (0.03, 0.1, 0.2, 0.3, 0.5, 1.0)


def main(path: str) -> None:
    task, stemmer = json.loads(Path(path).read_text()), Stemmer.Stemmer("english")

    def tokens(texts: list[str]) -> list[list[str]]:
        # Every word counts, since queries are drawn from all of a title's words.
        settings = {"token_pattern": r"\w+", "stopwords": None, "show_progress": False}
        return bm25s.tokenize(texts, stemmer=stemmer, return_ids=False, **settings)

    index, popularity = bm25s.BM25(), np.log1p(task["users"])
    index.index(tokens(task["titles"]), show_progress=False)

    def lists(queries: list[str], prior: float) -> np.ndarray:
        found = np.full((len(queries), 10), -1)
        for row, words in zip(found, tokens(queries), strict=True):
            scores = index.get_scores(words or [""])
            items = np.flatnonzero(scores)
            best = items[np.argsort(-(scores + prior * popularity)[items], kind="stable")[:10]]
            row[: len(best)] = best
        return found

    def reciprocal_ranks(prior: float) -> float:
        hits = lists(task["tuning queries"], prior) == np.array(task["tuning targets"])[:, None]
        return (hits / np.arange(1, 11)).sum()

    priors = {"BM25": 0, "BM25 + popularity": max(PRIORS, key=reciprocal_ranks)}
    print(json.dumps({name: lists(task["queries"], x).tolist() for name, x in priors.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
