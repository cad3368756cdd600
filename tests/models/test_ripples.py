"""RippleNet and NRH, against plain loops written from the paper's equations."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import expit, softmax

import ripplerec as rr
from ripplerec.data.histories import Histories
from ripplerec.kernels.csr import CSRPattern
from ripplerec.kernels.threads import using_threads
from ripplerec.kernels.topk import ItemFilter
from ripplerec.metrics.classification import accuracy, auc
from ripplerec.models.ripplenet import losses
from ripplerec.models.ripplenet.candidates import Candidates
from ripplerec.models.ripplenet.fitting import TrainingSet
from ripplerec.models.ripplenet.network import Network
from ripplerec.models.ripplenet.weights import FUSION_SCALE
from ripplerec.models.scorer import Scorer
from ripplerec.splitting.labelled import asked_pairs, labelled_split
from ripplerec.training.session import session

N_ITEMS, N_LINKED = 90, 84
QUICK = {"dimensions": 8, "ripple_size": 6, "epochs": 1}
VARIANTS = {
    "ripplenet": rr.RippleNet(**QUICK),
    "ripplenet as published": rr.RippleNet(preset="book-crossing", **QUICK),
    "nrh": rr.NRH(**QUICK, mix=0.3),
    "nrh as published": rr.NRH(preset="lastfm", **QUICK),
    "item update with hop 0": rr.NRH(item_update=True, full_loss=True, mix=0.3, **QUICK),
    "node2vec-side alone": rr.NRH(static=False, hybrid=False, **QUICK),
    "static portrait alone": rr.NRH(hybrid=False, **QUICK),
    "hybrid prediction alone": rr.NRH(static=False, mix=0.4, **QUICK),
}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture(scope="module")
def data():
    """Each user likes items of one of six families. The last items have no facts."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(150), 8)
    log = pl.DataFrame({"user": users, "item": 6 * rng.integers(15, size=len(users)) + users % 6})
    linked = range(N_LINKED)
    facts = {"family": [f"f{n % 6}" for n in linked], "colour": [f"c{n % 7}" for n in linked]}
    return rr.read(log, items=pl.DataFrame({"item": linked, **facts}))


@pytest.fixture(scope="module")
def fitted(data):
    return {name: model.fit(data, rr.Run(device="cpu")) for name, model in VARIANTS.items()}


def query_of(*histories):
    owners = np.repeat(np.arange(len(histories)), [len(history) for history in histories])
    likes = CSRPattern.of(owners, np.concatenate(histories).astype(int), len(histories))
    return rr.Query(Histories.of_likes(likes), np.full(len(histories), -1, np.int32))


def ripple_sets(scorer, query):
    network = scorer.predictor.network
    seeds = network.sampler.seeds(query.histories.likes.rows)
    return network.sampler.sample(seeds, torch.arange(query.n_rows), network.draws)


def cos(a, b):
    return a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-12)


def fused(weights, name, own, side, parts=1):
    """w x + b. The stored offset is the sum of those of all hops."""
    matrix = FUSION_SCALE * weights[f"{name}_fusion"] + np.eye(len(own), len(own) + len(side))
    return matrix @ np.concatenate([own, side]) + FUSION_SCALE * weights[f"{name}_offset"] / parts


def plain_score(model, scorer, history, item):
    w, is_nrh = scorer.weights, isinstance(model, rr.NRH)
    e1, e2 = w["entities"], w.get("side_entities")
    user = np.zeros(model.dimensions)
    v1, v2 = e1[item], e2[item] if is_nrh else None
    for hop in torch.stack(ripple_sets(scorer, query_of(history)), -1)[0].tolist():
        kept = [x[1:] for x in hop if x[0] >= 0 and not (model.leave_out and x[0] == item)]

        def response(logit, query, table, kept=kept):
            shares = softmax([logit(query, h, r) for h, r, _ in kept]) if kept else []
            start = np.zeros(table.shape[1])
            return sum((p * table[t] for p, (*_, t) in zip(shares, kept, strict=True)), start)

        o = o1 = response(lambda v, h, r: v @ w["relations"][r] @ e1[h], v1, e1)  # Equations 12, 14
        if is_nrh:
            o2 = response(lambda v, h, r: cos(v, e2[h] + w["side_relations"][r]), v2, e2)  # 13, 15
            o = fused(w, "response", o, o2, parts=model.hops + model.history_hop)  # 16
        user += o  # 17
        if model.item_update:  # Section 3.3
            v1, v2 = o1, o2 if is_nrh else None
    v = e1[item]
    if is_nrh:
        v = fused(w, "item", v, e2[item])  # 18
    if is_nrh and model.static:
        portraits = scorer.portraits
        static = portraits.items[history].sum(0) if history else portraits.newcomer  # 8, 9
        if model.subtract_cold and history:
            static = static - portraits.cold  # Algorithm 1, step 3(b)
        if not model.hybrid:
            user += w["static_fusion"] @ static / max(np.linalg.norm(static), 1e-6)
    prior = w["popularity_line"] @ [w["popularity"][item], 1] if model.popularity else 0
    click = expit(user @ v + prior)  # 21
    if not (is_nrh and model.hybrid):
        return click
    likeness = cos(static, portraits.items[item]) if model.static else cos(user, v)
    return (1 - model.mix) * click + model.mix * (likeness - scorer.shift)  # 20, 23


@pytest.mark.parametrize("name", VARIANTS)
def test_the_forward_pass_equals_a_plain_loop(fitted, name):
    histories, items = [[0, 6, 13, 88], [5], [89], []], [0, 5, 12, 87]
    scores = fitted[name].score_all(query_of(*histories), N_ITEMS)[:, items]
    plain = [[plain_score(VARIANTS[name], fitted[name], h, i) for i in items] for h in histories]
    assert scores == pytest.approx(np.array(plain), abs=1e-5)


def test_ripples_are_real_paths_and_dead_ends_stay_empty(fitted):
    scorer = fitted["ripplenet"]
    graph = scorer.config.graph
    edges = set(zip(graph.edges.owners, graph.relations, graph.edges.indices, strict=True))
    sets = ripple_sets(scorer, query_of([1, 2, 88], [89], []))
    origins, heads, relations, tails = (part.numpy() for part in sets)
    assert sorted(origins[0, 0]) == [1, 1, 2, 2, 88, 88]
    assert sorted(heads[0, 1]) == [1, 1, 1, 2, 2, 2]
    assert np.array_equal(heads[0, 2], tails[0, 1])
    assert set(zip(*(x[0, 1:].ravel() for x in (heads, relations, tails)), strict=True)) <= edges
    assert (origins[1, 1:] == -1).all() and (origins[2] == -1).all()


def test_the_graph_terms_equal_their_formulas(fitted):
    scorer = fitted["nrh"]
    w, sets = scorer.weights, ripple_sets(scorer, query_of([1, 2], [3, 40]))
    own, side = scorer.predictor.network(sets, torch.tensor([[7], [8]])).spaces
    h, r, t = (part[:, 1:, 0].numpy() for part in sets[1:])
    e1, e2 = w["entities"], w["side_entities"]
    true, false = (
        np.einsum("bki,bkij,bkj->bk", e1[x], w["relations"][r], e1[h]) for x in (t, t[::-1])
    )
    error = losses.reconstruction_loss(*losses.sampled_triples(own, sets, hops=2))
    assert error.item() == pytest.approx(np.mean((1 - true) ** 2 + false**2), rel=1e-4)
    triples = zip(h.ravel(), r.ravel(), t.ravel(), strict=True)
    misses = [1 - cos(e2[t], e2[h] + w["side_relations"][r]) for h, r, t in triples]
    error = losses.translation_loss(*losses.sampled_triples(side, sets, hops=2))
    assert error.item() == pytest.approx(np.mean(misses), rel=1e-4)


def dense_reconstruction_error(graph, entities, matrices):
    adjacency = np.zeros((graph.n_relations, graph.n_nodes, graph.n_nodes))
    adjacency[graph.relations, graph.edges.indices, graph.edges.owners] = 1
    return np.sum((adjacency - entities @ matrices[:-1] @ entities.T) ** 2)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(rr.RippleNet, {}), (rr.NRH, {"side_weight": 0.2}), (rr.NRH, {"history_hop": True})],
)
def test_the_presets_loss_is_equation_19_over_the_number_of_rows(data, kind, settings):
    train = labelled_split(data).train
    model = kind(preset="lastfm", l2=0.5, graph_weight=0.3, batch_size=10**5, **settings, **QUICK)
    scorer = model.fit(train, rr.Run(device="cpu"))
    w, rows = scorer.weights, train.events
    with session(0, "cpu") as device:
        network = Network(scorer.config, w, device)
        groups = Candidates.of_labelled(rows, np.random.default_rng(0))
        loss = TrainingSet(model, network, train, groups).next_loss().item()

    clicks = replace(scorer, mix=0.0).score_all(train.query(), N_ITEMS)[rows.user, rows.item]
    total = -np.log(np.where(rows.label == 1, clicks, 1 - clicks)).sum()
    error = dense_reconstruction_error(scorer.config.graph, w["entities"], w["relations"])
    total += model.graph_weight / 2 * error
    total += (
        model.l2 / 2 * sum(np.sum(w[n] ** 2) for n in w if n.endswith(("entities", "relations")))
    )
    if kind is rr.NRH:
        sets = torch.stack(ripple_sets(scorer, train.query()), -1)[:, -model.hops :].flatten(1, 2)
        e2, r2 = w["side_entities"], w["side_relations"]
        sums = [
            sum(1 - cos(e2[t], e2[h] + r2[r]) for origin, h, r, t in triples if origin >= 0)
            for triples in sets.tolist()
        ]
        total += model.side_weight / 2 * np.array(sums)[rows.user].sum()
    assert loss == pytest.approx(total / len(rows), rel=1e-4)


def test_a_large_graphs_reconstruction_error_is_estimated_without_bias(fitted, monkeypatch):
    monkeypatch.setattr(losses, "MAX_TRIPLES", 100)
    graph, w = fitted["ripplenet"].config.graph, fitted["ripplenet"].weights
    entities, matrices = w["entities"], w["relations"]
    with session(0, "cpu") as device:
        error = losses.ReconstructionError(graph, device)
        found = [error(torch.tensor(entities), torch.tensor(matrices)).item() for _ in range(200)]
    bias = np.mean(found) - dense_reconstruction_error(graph, entities, matrices)
    assert abs(bias) < 4 * np.std(found) / len(found) ** 0.5


def test_a_newcomer_is_hot_items_less_cold_ones(data):
    rows = data.with_events(data.events, valid=data.events.take(slice(0, 1)))
    model = rr.NRH(newcomer_items=3, cold_divisor=4, subtract_cold=True, **QUICK)
    vectors, newcomer, cold = model.fit(rows, rr.Run()).portraits
    order = sorted(range(N_ITEMS), key=lambda item: -data.item_degrees[item])
    assert cold == pytest.approx(vectors[order[-3:]].sum(0) / 4, abs=1e-5)
    assert newcomer == pytest.approx(vectors[order[:3]].sum(0) - cold, abs=1e-5)


def test_only_fine_tuning_moves_the_side_vectors(fitted):
    for name, moved in [("nrh", False), ("nrh as published", True)]:
        side, walked = fitted[name].weights["side_entities"][:N_ITEMS], fitted[name].portraits.items
        assert (cos(side.ravel(), walked.ravel()) < 0.9999) == moved


@pytest.mark.parametrize(
    "name", ["ripplenet", "nrh", "nrh as published", "hybrid prediction alone"]
)
def test_a_shortlist_finds_what_the_whole_catalogue_would(data, fitted, name):
    query = data.query()
    item_filter = ItemFilter.excluding(query.excluded, N_ITEMS)
    exact = Scorer.top(fitted[name], query, 5, item_filter)
    assert fitted[name].top(query, 5, item_filter).scores == pytest.approx(exact.scores, abs=1e-6)
    short = replace(fitted[name], shortlist=20).top(query, 5, item_filter)
    assert np.mean(short.items == exact.items) > 0.97


def test_contributions_account_for_a_score(fitted):
    query, pairs = query_of([0, 6, 13, 88]), CSRPattern.of(np.zeros(2, int), np.array([12, 31]), 1)
    for name, rest in [("ripplenet", 0.5), ("nrh", -fitted["nrh"].shift)]:
        scorer = replace(fitted[name], mix=float(name == "nrh"))
        history, others = scorer.contributions(query, pairs, 4)
        assert sorted(history.items[0]) == [0, 6, 13, 88]
        total = history.scores.sum(axis=1) + others["popularity"] + rest
        assert total == pytest.approx(scorer.score(query, pairs), abs=1e-5)


def test_the_terms_of_both_attentions_add_up_to_the_logit(fitted):
    scorer = fitted["nrh"]
    network, items = scorer.predictor.network, torch.tensor([[12, 31]])
    found = network(ripple_sets(scorer, query_of([0, 6, 13])), items)
    offset = FUSION_SCALE * found.item @ network.weights["response_offset"]
    total = network.terms(found).sum(-1) + network.prior(items) + offset
    assert total.numpy() == pytest.approx(found.logits.numpy(), abs=1e-5)


@pytest.mark.parametrize("model", [rr.RippleNet, rr.NRH])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_labelled_rows_teach_the_families(data, model, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    (train, test), run = labelled_split(data), rr.Run(device=device)
    scorer = model(dimensions=8, ripple_size=8).fit(train, run)
    users, pairs, places = asked_pairs(test, train.n_users)
    scores = scorer.score(train.query(users), pairs)[places]
    assert auc(test.label, scores) > 0.9 and accuracy(test.label, scores) > 0.8
    assert run.held_out > 0.9
    assert run.chosen.keys() == ({"epochs", "mix", "shift"} if model is rr.NRH else {"epochs"})


def test_likes_alone_teach_a_bare_history_its_family(data):
    scorer = rr.RippleNet(dimensions=8, ripple_size=8).fit(data, rr.Run())
    query = query_of([1, 7], [])
    best = scorer.top(query, 5, ItemFilter.excluding(query.excluded, N_ITEMS)).items
    assert (best[0] % 6 == 1).all()
    assert (best[1] == -1).all()


def test_the_stages_repeat_a_fit_exactly(data, fitted):
    model, run = VARIANTS["nrh"], rr.Run(device="cpu")
    other = rr.NRH(**QUICK, mix=0.9).fit_with(data, run, model.portraits(data, run))
    scores = [
        s.score_all(data.query(), N_ITEMS) for s in (model.mixed(other, data, run), fitted["nrh"])
    ]
    assert np.array_equal(*scores)


def test_presets_hold_table_2_and_no_departure():
    book = rr.NRH(preset="book-crossing")
    assert (book.dimensions, book.hops, book.mix, book.learning_rate) == (16, 3, 0.6, 0.025)
    assert (book.l2, book.graph_weight, book.side_weight) == (1e-7, 1e-2, 1e-5)
    departures = book.history_hop, book.popularity, book.leave_out, book.redraw, book.collaborative
    assert not any(departures)
    assert book.fine_tune and book.item_update and book.subtract_cold and book.full_loss


@pytest.mark.parametrize("model", [rr.RippleNet(), rr.NRH()])
def test_without_facts_the_error_says_what_to_give(data, model):
    with pytest.raises(rr.InputError, match=r"--kg.*--items"):
        model.fit(replace(data, item_attributes=None), rr.Run())
