"""The experiments of the LGCNHS paper."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from ripplerec.data.dataset import Dataset
from ripplerec.data.quantiles import users_between
from ripplerec.evaluation.metrics import all_metrics, user_accuracy
from ripplerec.evaluation.reproduce import sources
from ripplerec.evaluation.reproduce.plan import Plan, Record
from ripplerec.evaluation.statistics import margin
from ripplerec.kernels.topk import ItemFilter
from ripplerec.models.blend import Blend
from ripplerec.models.lgcnhs import LGCNHS, LGCNHSScorer, sweep_mix
from ripplerec.models.popular import Popular
from ripplerec.models.scorer import Scorer
from ripplerec.models.spreading import HeatS, HybridS, ProbS
from ripplerec.progress import track
from ripplerec.splitting.split import Split
from ripplerec.splitting.strategies import lgcnhs_split

LENGTHS = (30, 50, 100)
SWEEP_LENGTH, ABLATION_LENGTH = 30, 50
MIXES = tuple(step / 100 for step in range(101))
DOUBAN_QUANTILES = (0.99, 0.991)
# One minus the λ that the paper prints, since its transfer matrix is transposed.
MOVIELENS_MIX, DOUBAN_MIX = 0.12, 0.27
# The paper gives no λ for its Hybrids row. We fitted these to its MovieLens figures, by length.
HYBRIDS_MIXES = {30: 0.6, 50: 0.8, 100: 0.8}

SEEN_LEFT_IN, HYBRIDS_FITTED = "probs, seen items left in", "hybrids, our fitted λ"
PAPERS_FORM, PAPERS_SETTINGS = ", paper's form", ", paper's settings"
FORM: dict[str, Any] = {"first_layer": "features", "loss": "bpr", "weight": "raw"}
SETTINGS: dict[str, Any] = {"preset": "paper"}
FIRST_LAYERS: dict[Any, str] = {"ids": "ids only (LGCNHS-e)", "features": "features only"}


def experiments(plan: Plan) -> pl.DataFrame:
    """A row for each set, seed, model and list length. Rows of the sweep have a `mix`."""
    whole = ((plan.root or sources.cache_folder()) / sources.DOUBAN.folder).is_dir()
    sets = [sources.MOVIELENS_100K, sources.DOUBAN if whole else sources.DOUBAN_SAMPLE]
    records = []
    for source, data, seed in plan.each(sets):
        split = lgcnhs_split(as_filtered(data) if source is sources.DOUBAN else data)
        mix = MOVIELENS_MIX if source is sources.MOVIELENS_100K else DOUBAN_MIX
        records += [{"set": source.title} | record for record in _on_split(split, mix, plan, seed)]
    return pl.DataFrame(records, infer_schema_length=None)


def _on_split(split: Split, mix: float, plan: Plan, seed: int) -> Iterator[Record]:
    train = split.train
    for model in (Popular(), HeatS(), HybridS(), Blend(holdout="random")):
        yield from _metric_rows(model.name, model.fit(train, plan.run(seed)), split)
    probs = ProbS().fit(train, plan.run(seed))
    yield from _metric_rows("probs", probs, split)
    yield from _metric_rows(SEEN_LEFT_IN, probs, split, leave_seen=True)
    for length, value in HYBRIDS_MIXES.items():
        hybrids = HybridS(mix=value).fit(train, plan.run(seed))
        yield from _metric_rows(HYBRIDS_FITTED, hybrids, split, (length,))

    # One fit gives several rows: LGCNHS holds its LightGCN, and no λ needs new training.
    variants = {"": LGCNHS(), PAPERS_FORM: LGCNHS(**FORM, mix=mix)}
    if plan.full:
        variants[PAPERS_SETTINGS] = LGCNHS(**SETTINGS, mix=mix)
    fitted = {suffix: model.fit(train, plan.run(seed)) for suffix, model in variants.items()}
    for suffix, scorer in fitted.items():
        yield from _metric_rows(f"lightgcn{suffix}", scorer.factors, split)
        yield from _metric_rows(f"lgcnhs{suffix}", scorer, split)
    yield from _sweep(fitted[PAPERS_FORM], split)

    if train.item_attributes is not None or train.user_attributes is not None:
        for layer, name in FIRST_LAYERS.items():
            scorer = LGCNHS(first_layer=layer).fit(train, plan.run(seed))
            yield from _metric_rows(name, scorer, split, (ABLATION_LENGTH,))


def _sweep(fitted: LGCNHSScorer, split: Split) -> list[Record]:
    records = []
    with track("Sweeping λ", len(MIXES)) as advance:
        for mix, scorer in zip(MIXES, sweep_mix(fitted, split.train, MIXES), strict=True):
            (record,) = _metric_rows("sweep", scorer, split, (SWEEP_LENGTH,))
            records.append(record | {"mix": mix})
            advance(1)
    return records


def _metric_rows(
    name: str,
    scorer: Scorer,
    split: Split,
    lengths: tuple[int, ...] = LENGTHS,
    leave_seen: bool = False,
) -> Iterator[Record]:
    """All users get a list, since the paper's diversity metrics cover untested users too."""
    query = split.train.query(repeats=leave_seen)
    ranking = scorer.top(
        query, max(lengths), ItemFilter.excluding(query.excluded, split.train.n_items)
    )
    for length in lengths:
        recalls = user_accuracy(ranking.items[split.users, :length], split.truth)["recall"]
        metrics = all_metrics(split, ranking, length) | {"recall_margin": margin(recalls)}
        yield {"model": name, "length": length, **metrics}


def as_filtered(douban: Dataset) -> Dataset:
    """Section 4.3 keeps a narrow band of users, and only the items that they rated."""
    data = users_between(douban, *DOUBAN_QUANTILES)
    if data.item_attributes is None:
        return data
    # A split drops the items that have neither events nor attributes.
    rated = pl.Series(data.item_degrees > 0)
    return replace(data, item_attributes=data.item_attributes.select(pl.when(rated).then(pl.all())))
