"""Gowalla's fixed split as SciPy matrices, for peers, which cannot import ripplerec."""

import numpy as np
from scipy.sparse import csr_matrix

from benchmarks.harness import DATA

SHAPE = 29_858, 40_981


def matrix(name: str) -> csr_matrix:
    lines = (DATA / "gowalla" / f"{name}.txt").read_text().splitlines()
    users, items = np.array([(row[0], i) for row in map(str.split, lines) for i in row[1:]], int).T
    return csr_matrix((np.ones(len(users), np.float32), (users, items)), SHAPE)


def recall(users: np.ndarray, items: np.ndarray) -> float:
    """The mean recall of the listed (user, item) pairs."""
    test = matrix("test")
    hits = np.bincount(users, np.asarray(test[users, items]).ravel(), SHAPE[0])
    return float((hits / np.diff(test.indptr)).mean())
