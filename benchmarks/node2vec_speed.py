"""Node2vec-side and all of NRH, beside PecanPy's walks with gensim's skip-gram.

python -m benchmarks.node2vec_speed [SET]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import ripplerec as rr
from benchmarks.harness import DATA, peak_gib, print_table, run_apart, seconds, timed, verdict
from benchmarks.nrh_accuracy import scores_of
from ripplerec import progress
from ripplerec.data.graph import Graph
from ripplerec.kernels.csr import CSRMatrix
from ripplerec.metrics.classification import auc
from ripplerec.splitting.labelled import labelled_split


def hide_edges(graph: Graph) -> tuple[sparse.csr_array, np.ndarray]:
    """The graph without a tenth of its edges, and those of them whose ends are still in it."""
    edges = sparse.triu(graph.edges.weighted().to_scipy(graph.n_nodes), format="coo")
    edges.sum_duplicates()
    hidden = np.random.default_rng(0).random(edges.nnz) < 0.1
    ends = np.stack(edges.coords)
    kept = sparse.csr_array((edges.data[~hidden], tuple(ends[:, ~hidden])), edges.shape)
    kept = kept + kept.T
    present = np.diff(kept.indptr) > 0
    testable = hidden & present[ends].all(axis=0)
    return kept[present][:, present].sorted_indices(), (np.cumsum(present) - 1)[ends[:, testable]]


def link_auc(spaces: list[np.ndarray], hidden: np.ndarray) -> float:
    """How well the mean cosine of centred vectors tells hidden edges from shuffled ones."""
    heads, tails = (
        np.tile(hidden[0], 2),
        np.append(hidden[1], np.random.default_rng(0).permutation(hidden[1])),
    )
    centred = [space - space.mean(axis=0) for space in spaces]
    units = np.hstack([space / np.linalg.norm(space, axis=1, keepdims=True) for space in centred])
    return auc(np.repeat([1, 0], hidden.shape[1]), (units[heads] * units[tails]).sum(axis=1))


def peer_spaces(
    edges: sparse.csr_array, model: rr.Node2vecSide
) -> tuple[list[dict], list[np.ndarray]]:
    costs, spaces = [], []
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "graph.npz"), Path(folder, "vectors.npy")
        ids = np.arange(edges.shape[0]).astype(str)
        np.savez(source, IDs=ids, indptr=edges.indptr, indices=edges.indices, data=edges.data)
        for p, q in (model.depth_p, model.depth_q), (model.breadth_p, model.breadth_q):
            costs.append(run_apart("peers.pecanpy_node2vec", source, target, p, q, peers="numpy1"))
            spaces.append(np.load(target))
    return costs, spaces


def main(name: str = "book-crossing") -> None:
    data, model = rr.read(DATA / name), rr.Node2vecSide()
    edges, hidden = hide_edges(Graph.of(data))
    vectors = []
    ours = timed(
        lambda: vectors.append(model.embed(CSRMatrix.from_scipy(edges), 32, seed=0)), runs=1
    )
    our_peak, our_auc = peak_gib(), link_auc(np.hsplit(vectors[0], 2), hidden)
    costs, spaces = peer_spaces(edges, model)
    peer, peer_auc = sum(cost["seconds"] for cost in costs), link_auc(spaces, hidden)
    ratio = peer / ours["median"]
    embedding = {
        "work": f"{name}: two node2vec spaces", "ours s": ours["median"], "first s": ours["first"],
        "peer s": peer, "ratio": ratio, "AUC": our_auc, "peer AUC": peer_auc, "GiB": our_peak,
        "peer GiB": costs[0]["peak"],
        "target": f"4×, no worse: {verdict(ratio >= 4 and our_auc >= peer_auc)}",
    }  # fmt: skip

    (train, test), fitted = labelled_split(data), []
    spent = seconds(lambda: fitted.append(rr.NRH().fit(train, rr.Run())))
    whole = {
        "work": f"{name}: all of NRH, beside one space", "ours s": spent, "first s": spent,
        "peer s": peer / 2, "ratio": peer / 2 / spent,
        "AUC": auc(test.label, scores_of(fitted[0], train, test)), "GiB": peak_gib(),
        "target": f"less: {verdict(spent < peer / 2)}",
    }  # fmt: skip
    print_table([embedding, whole])


if __name__ == "__main__":
    with progress.hidden():
        main(*sys.argv[1:])
