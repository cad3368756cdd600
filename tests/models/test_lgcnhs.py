import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

import ripplerec as rr
from ripplerec.data.histories import Histories
from ripplerec.evaluation.metrics import all_metrics
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.lgcnhs import _shifted_top, sweep_mix
from ripplerec.models.lightgcn.fitting import sides
from ripplerec.models.lightgcn.network import Network
from ripplerec.splitting.strategies import lgcnhs_split
from ripplerec.splitting.validation import Validation

N_USERS, N_ITEMS, TASTES = 120, 60, 3
QUICK = {"steps": 20, "dimensions": 16}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")

USER_TASTE, ITEM_TASTE = np.arange(N_USERS) % TASTES, np.arange(N_ITEMS) % TASTES
SUITS = USER_TASTE[:, None] == ITEM_TASTE
HAS = np.random.default_rng(0).random(SUITS.shape) < np.where(SUITS, 0.45, 0.02)


def dataset(has):
    users, items = np.nonzero(has)
    return rr.Dataset.of_log(pl.DataFrame({"user": users, "item": items, "feedback": 3}))


@pytest.fixture(scope="module")
def data():
    """Users mostly like the items of their own taste, which both sides' attributes name."""
    names = np.array(["red", "green", "blue"])
    return replace(
        dataset(HAS),
        user_attributes=pl.DataFrame({"club": names[USER_TASTE]}),
        item_attributes=pl.DataFrame({"colour": names[ITEM_TASTE]}),
    )


def fit(model, data, **run):
    return model.fit(data, rr.Run(**run))


def all_scores(scorer, data):
    return scorer.score_all(data.query(), data.n_items)


def top(scorer, query, n=5):
    return scorer.top(query, n, ItemFilter.excluding(query.excluded, N_ITEMS))


def share_that_suits(scorer, data):
    return (ITEM_TASTE[top(scorer, data.query()).items] == USER_TASTE[:, None]).mean()


@pytest.mark.parametrize("first_layer", ["features", "ids", "both"])
@pytest.mark.parametrize("layers", [1, 3])
def test_scores_from_histories_equal_equations_1_to_4(data, first_layer, layers):
    model = rr.LightGCN(first_layer=first_layer, layers=layers, loss="bpr")
    sources = sides(model, data, rr.Run())
    network = Network(model, *sources, torch.device("cpu"))
    network.use(data, np.random.default_rng(0))
    first = []
    for side, layer in zip(sources, (network.users, network.items), strict=True):
        vectors = 0 if first_layer == "features" else layer.ids.detach().numpy()
        if first_layer != "ids":
            vectors = vectors + side.features.to_scipy(TASTES) @ layer.weights.detach().numpy()
        first.append(vectors)
    graph = HAS / np.sqrt(np.outer(HAS.sum(1), HAS.sum(0)))
    stack = [first]
    for _ in range(layers):
        stack.append([graph @ stack[-1][1], graph.T @ stack[-1][0]])
    users, items = (np.mean(side, axis=0) for side in zip(*stack, strict=True))
    np.testing.assert_allclose(all_scores(network.scorer(), data), users @ items.T, atol=1e-5)


def test_a_sweep_equals_equation_12_with_the_same_vectors(data):
    fitted = fit(rr.LGCNHS(weight="raw", **QUICK), data)
    allocation, degrees = all_scores(fitted.factors, data), HAS.sum(0)
    overlap = (HAS / HAS.sum(1, keepdims=True)).T @ HAS
    for mix, scorer in zip((0, 0.3, 1), sweep_mix(fitted, data, (0, 0.3, 1)), strict=True):
        transfer = overlap / np.outer(degrees ** (1 - mix), degrees**mix)
        expected = allocation * (HAS @ transfer.T)
        np.testing.assert_allclose(all_scores(scorer, data), expected, rtol=1e-4, atol=1e-6)
        best = np.sort(np.where(HAS, 0, expected.clip(0)))[:, :-6:-1]
        np.testing.assert_allclose(top(scorer, data.query()).scores, best, rtol=1e-4, atol=1e-6)


def test_shifting_the_mix_equals_building_the_matrix_again(data):
    validation = Validation.of(data, seed=0)
    scorer = fit(rr.LGCNHS(mix=0.4, **QUICK), validation.train)
    [rebuilt] = sweep_mix(scorer, validation.train, [0.9])
    expected = rebuilt.top(validation.query, 20, validation.item_filter)
    assert expected.scores.any()
    shifted = _shifted_top(scorer, validation, 0.5)
    np.testing.assert_allclose(shifted.scores, expected.scores, rtol=1e-5)


def test_without_sharpness_it_is_hybrids(data):
    ours = fit(rr.LGCNHS(mix=0.3, sharpness=0, **QUICK), data)
    plain = fit(rr.HybridS(mix=0.3), data)
    np.testing.assert_allclose(all_scores(ours, data), all_scores(plain, data), rtol=1e-6)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("loss", ["softmax", "bpr"])
@pytest.mark.parametrize("first_layer", ["features", "ids"])
def test_training_finds_the_tastes(data, device, loss, first_layer):
    model = rr.LGCNHS(loss=loss, first_layer=first_layer, steps=40, dimensions=16)
    scorer = fit(model, data, device=device)
    assert share_that_suits(scorer.factors, data) > 0.9 < share_that_suits(scorer, data)


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
def test_training_on_samples_of_the_edges_finds_them_too(data, loss):
    model = rr.LightGCN(loss=loss, first_layer="ids", steps=40, dimensions=16)
    assert share_that_suits(fit(model.model_copy(update={"max_edges": 400}), data), data) > 0.9


@pytest.mark.parametrize("model", [rr.LightGCN, rr.LGCNHS])
def test_someone_new_is_scored_from_a_history_or_from_attributes(data, model):
    scorer = fit(model(**QUICK), data)
    histories = Histories.of_likes(CSRPattern.of(np.array([0, 0]), np.array([1, 4]), 3))
    attributes = pl.DataFrame({"club": [None, "blue", None]})
    query = rr.Query(histories, np.full(3, -1, np.int32), attributes=attributes)
    found = top(scorer, query)
    assert ITEM_TASTE[found.items[:2]].tolist() == [[1] * 5, [2] * 5]
    assert (found.items[2] == -1).all()

    pairs = CSRPattern.from_padded(found.items)
    history, others = scorer.contributions(query, pairs, 2)
    np.testing.assert_array_equal(scorer.score(query, pairs), found.scores[:2].ravel())
    total = history.scores.sum(1) + sum(others.values())
    np.testing.assert_allclose(total, found.scores[:2].ravel(), rtol=1e-4)


def test_a_forgotten_user_is_scored_like_a_stranger(data):
    scorer, query = fit(rr.LGCNHS(**QUICK), data), data.query(np.array([7]))
    stranger = top(scorer, query._replace(users=np.array([-1], np.int32))).scores
    assert not np.array_equal(top(scorer, query).scores, stranger)
    np.testing.assert_array_equal(top(scorer.forgetting(query.users, None), query).scores, stranger)


def test_the_seed_decides_and_the_run_tells_what_was_chosen(data):
    runs = [rr.Run(seed) for seed in (1, 1, 2)]
    first, same, other = (all_scores(rr.LGCNHS(**QUICK).fit(data, run), data) for run in runs)
    assert np.array_equal(first, same) and not np.array_equal(first, other)
    assert runs[0].chosen.keys() == {"temperature", "steps", "length_power", "mix", "sharpness"}
    assert 0 < runs[0].held_out < 1 and runs[0].curve[0]["score"] > 0


def test_our_held_out_events_rejoin_and_the_users_own_never_do(data, monkeypatch):
    sizes, use = [], Network.use

    def spy(network, part, rng):
        sizes.append(len(part.events))
        use(network, part, rng)

    monkeypatch.setattr(Network, "use", spy)
    fit(rr.LightGCN(**QUICK), data)
    assert sizes[0] < sizes[1] == len(data.events)
    sizes.clear()
    valid = np.arange(len(data.events)) % 5 == 0
    given = data.with_events(data.events.take(~valid), data.events.take(valid))
    fit(rr.LightGCN(**QUICK), given)
    assert sizes == [len(given.events)]


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
@pytest.mark.parametrize("has", [[[1]], [[1, 1, 1], [1, 0, 0]]])
def test_training_ends_for_a_user_who_has_every_item(loss, has):
    data = dataset(np.array(has))
    assert np.isfinite(all_scores(fit(rr.LGCNHS(loss=loss, **QUICK), data), data)).all()


@pytest.mark.parametrize("loss", ["softmax", "bpr"])
def test_divergence_names_the_setting(data, loss):
    with pytest.raises(rr.InputError, match="Lower `learning_rate`"):
        fit(rr.LightGCN(loss=loss, learning_rate=1e25, **QUICK), data)


def test_the_papers_preset_says_when_it_has_no_features():
    run = rr.Run()
    scorer = rr.LGCNHS(preset="paper", steps=2).fit(dataset(HAS), run)
    assert scorer.gain is None and "mix" not in run.chosen
    assert sum("no attributes" in note for note in run.notes) == 2


def test_a_saved_model_recommends_without_torch(data, tmp_path):
    recommender = rr.fit(data, rr.LGCNHS(**QUICK))
    recommender.save(tmp_path / "model")
    script = (
        "import sys, ripplerec as rr;"
        "print(rr.load(sys.argv[1]).recommend([7])['item'].to_list(), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True)
    assert printed == f"{recommender.recommend([7])['item'].to_list()} False\n"


def test_it_beats_the_papers_movielens_figures(real_data):
    split = lgcnhs_split(rr.read(real_data / "ml-100k", rating_scale="none"))
    found = all_metrics(
        split, fit(rr.LGCNHS(), split.train).top(split.query, 30, split.item_filter)
    )
    assert found["recall"] >= 0.45 and found["hamming"] > 0.84 and found["intra_similarity"] < 0.382
