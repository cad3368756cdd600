from itertools import permutations

import numpy as np
import polars as pl
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score
from sklearn.metrics.pairwise import cosine_similarity

from ripplerec.data.dataset import Dataset
from ripplerec.evaluation.metrics import all_metrics, user_accuracy
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics import diversity
from ripplerec.models.model import Run
from ripplerec.models.spreading import HybridS, ProbS
from ripplerec.splitting.strategies import lgcnhs_split

N_USERS, N_ITEMS = 12, 25
seeds, lengths = st.integers(0, 2**32 - 1), st.integers(2, 10)


def random_lists(rng, k, short=True):
    lists = np.array([rng.permutation(N_ITEMS)[:k] for _ in range(N_USERS)], np.int32)
    if short:
        lists[1:][np.arange(k) >= rng.integers(1, k + 1, (N_USERS - 1, 1))] = -1
    return lists


def random_likes(rng):
    dense = rng.random((N_USERS, N_ITEMS)) < 0.2
    dense[np.arange(N_USERS), rng.integers(N_ITEMS, size=N_USERS)] = True
    return dense, CSRPattern.of(*np.nonzero(dense), N_USERS)


@given(seeds, lengths)
def test_accuracy_equals_trec_eval(seed, k):
    rng = np.random.default_rng(seed)
    lists, (_, truth) = random_lists(rng, k), random_likes(rng)
    names = {
        "ndcg": f"ndcg_cut_{k}",
        "recall": f"recall_{k}",
        "precision": f"P_{k}",
        "map": f"map_cut_{k}",
        "mrr": "recip_rank",
        "hit_rate": f"success_{k}",
    }
    judged = {str(u): {str(item): 1 for item in truth.row(u)} for u in range(N_USERS)}
    run = {
        str(u): {str(item): float(-place) for place, item in enumerate(row) if item >= 0}
        for u, row in enumerate(lists)
    }
    theirs = pytrec_eval.RelevanceEvaluator(judged, set(names.values())).evaluate(run)
    ours = user_accuracy(lists, truth)
    for name, their_name in names.items():
        assert ours[name] == pytest.approx([theirs[str(u)][their_name] for u in range(N_USERS)])


@given(seeds, lengths)
def test_ndcg_equals_scikit_learn(seed, k):
    rng = np.random.default_rng(seed)
    scores, (dense, truth) = rng.random((N_USERS, N_ITEMS)), random_likes(rng)
    ours = user_accuracy(np.argsort(-scores)[:, :k].astype(np.int32), truth)["ndcg"]
    assert ours.mean() == pytest.approx(ndcg_score(dense, scores, k=k))


@given(seeds, lengths)
def test_hamming_equals_the_mean_over_pairs_of_users(seed, k):
    lists = random_lists(np.random.default_rng(seed), k)
    shared = [len(set(a) & set(b) - {-1}) for a, b in permutations(lists, 2)]
    assert diversity.hamming(lists) == pytest.approx(1 - np.mean(shared) / k)


@given(seeds, lengths)
def test_intra_similarity_equals_the_mean_over_pairs_of_items(seed, k):
    rng = np.random.default_rng(seed)
    lists, (dense, likes) = random_lists(rng, k), random_likes(rng)
    cosines = cosine_similarity(dense.T)
    rows = [row[row >= 0] for row in lists if row[1] >= 0]
    expected = np.mean([np.mean([cosines[pair] for pair in permutations(row, 2)]) for row in rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diversity, "ITEMS_AT_ONCE", 7)
        found = diversity.intra_similarity(lists, likes, N_ITEMS)
    assert found == pytest.approx(expected, abs=1e-6)


@given(seeds, lengths)
def test_exposure_measures_equal_their_definitions(seed, k):
    rng = np.random.default_rng(seed)
    lists, degrees = random_lists(rng, k), rng.integers(1, N_USERS, N_ITEMS)
    shown = lists[lists >= 0]
    counts = diversity.exposure(lists, N_ITEMS)
    mean_gap = np.abs(counts[:, None] - counts).mean()
    assert diversity.gini(counts) == pytest.approx(mean_gap / (2 * counts.mean()))
    assert diversity.coverage(counts) == len(set(shown)) / N_ITEMS
    bits = -np.log2(degrees[shown] / N_USERS)
    assert diversity.novelty(counts, degrees, N_USERS) == pytest.approx(bits.mean())


@pytest.mark.parametrize(
    ("model", "leave_seen_items", "papers_row"),
    [
        (ProbS(), True, [0.052, 0.227, 0.085, 0.054, 0.455, 0.464]),
        (ProbS(), False, [0.108, 0.366, 0.167, 0.135, 0.693, 0.411]),
        (HybridS(mix=0.6), False, [0.116, 0.395, 0.179, 0.146, 0.756, 0.403]),
    ],
)
def test_the_papers_movielens_rows_reproduce(real_data, model, leave_seen_items, papers_row):
    log = pl.read_csv(real_data / "ml-100k" / "u.data", separator="\t", has_header=False)
    log = log.select(user=pl.nth(0), item=pl.nth(1), feedback=3)
    split = lgcnhs_split(Dataset.of_log(log))
    query = split.train.query(repeats=leave_seen_items)
    item_filter = ItemFilter.excluding(query.excluded, split.train.n_items)
    ours = all_metrics(split, model.fit(split.train, Run()).top(query, 30, item_filter))
    columns = ["precision", "recall", "f1", "paper_ndcg", "hamming", "intra_similarity"]
    assert [ours[name] for name in columns] == pytest.approx(papers_row, abs=0.002)
