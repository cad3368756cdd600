"""A comparison's result in plain words, which claim no more than the paired tests allow."""

import numpy as np

from ripplerec.data.dataset import Dataset
from ripplerec.data.histories import Histories
from ripplerec.errors import counted
from ripplerec.evaluation.labels import LABELS
from ripplerec.evaluation.leaderboard import BASELINE, Leaderboard
from ripplerec.evaluation.statistics import SIGNIFICANCE, ratio_interval
from ripplerec.io.reading.ratings import COUNTS, UNJUDGED, Scale

FEW_USERS = 50


def verdict(result: Leaderboard) -> list[str]:
    """A headline, and then the sentences that back it."""
    rows = {row["model"]: row for row in result.table.to_dicts()}
    best, label = result.models[0], LABELS[result.metric]
    level = [name for name in result.models[1:] if rows[name]["p_value"] >= SIGNIFICANCE]
    rival = next((name for name in result.models if name != BASELINE), None)

    def figure(name: str) -> str:
        return label.form.format(rows[name][result.metric])

    verb = like_verb(result.splits[0].train)
    hit = f"a hit (an item that they {verb} in the test) in their top {result.k}"
    metric, baseline_hits = f"{label.title}@{result.k}", f"{rows[BASELINE]['hit_rate']:.0%}"
    tied = [name for name in level if name != BASELINE]
    if rival is None:
        lines = [
            "Only best-sellers were measured.",
            f"With them, {baseline_hits} of users have {hit}. Their {metric} is {figure(best)}.",
        ]
    else:
        lines = [
            _headline(best, tied, clear=BASELINE not in level),
            f"With {rival}, {rows[rival]['hit_rate']:.0%} of users have {hit}, against "
            f"{baseline_hits} with best-sellers.",
            f"The ranking goes by {metric} ({label.meaning}), where {rival} has {figure(rival)} "
            f"against {figure(BASELINE)}.",
            *_ratio(result, rival),
        ]
    if browsed := _share_browsed(result):
        lines += [
            f"A hit need not be a sale: {browsed:.1%} of the items to find were only browsed, as "
            "by a view or a cart."
        ]
    if tied:
        lines += [f"The gap between {best} and {_listed(tied)} could be chance."]
    if "auc" in result.table.columns:
        top = result.table.row(result.table["auc"].arg_max() or 0, named=True)
        margin = f" ± {top['auc_margin']:.4f}" if top["auc_margin"] else ""
        lines += [
            f"On the labelled rows, {top['model']} has the best AUC: {top['auc']:.4f}{margin}."
        ]
    if (tested := len(result.values(best))) < FEW_USERS:
        lines += [f"These figures are rough: the number of users tested is only {tested}."]
    return lines


def protocol(result: Leaderboard) -> list[str]:
    """How the figures were made."""
    first, folds = result.splits[0], len(result.splits)
    trained = len(first.train.events) - first.train.events.n_returns
    who = "session step" if first.method == "session" else "user"
    lines = [
        f"The events were split {first.about}, which left {trained:,} to train on"
        f"{f' in the first of {folds} folds' * (folds > 1)}.",
        f"The test scored {counted(result.n_scored, 'event')} of "
        f"{counted(len(result.values(BASELINE)), who)}: each item that they liked in it, once, if "
        "they had a history before it.",
        f"Each got a top {result.k}, from a catalogue of {result.splits[-1].train.n_items:,}.",
        "Items that they already had could be listed, and were scored."
        if first.repeats
        else "Items that they already had were neither listed nor scored.",
        *_like_rule(first.train),
    ]
    if first.method == "session":
        lines += ["Each of these steps counts as a user."]
    if "auc" in result.table.columns:
        labelled = sum(int(split.test.is_labelled.sum()) for split in result.splits)
        lines += [f"AUC and accuracy rest on the test's {counted(labelled, 'labelled row')}."]
    if unknown := np.mean(
        np.concatenate([s.truth.indices >= s.train.n_items for s in result.splits])
    ):
        lines += [f"{unknown:.1%} of the scored events are of items that no model could know."]
    return lines


def like_verb(data: Dataset) -> str:
    """Only a judged rating shows that an item was liked. Any other item was just chosen."""
    return "chose" if _lowest_like(data) is None else "liked"


def _share_browsed(result: Leaderboard) -> float:
    """Of the scored likes, the share whose user did not go on to have the item in the test."""
    browsed = []
    for split in result.splits:
        had = Histories.of(split.test, len(split.all_users)).seen
        browsed.append(had.find(split.users[split.truth.owners], split.truth.indices) < 0)
    return float(np.concatenate(browsed).mean())


def _lowest_like(data: Dataset) -> float | None:
    """The lowest rating that is a like, if ratings decide that."""
    scale, lowest = data.options.rating_scale, data.options.min_rating
    if data.events.rating is None or data.events.label is not None:
        return None
    if lowest is None and scale and scale not in (UNJUDGED, COUNTS):
        return Scale.parse(scale).middle
    return lowest


def _like_rule(data: Dataset) -> list[str]:
    if (lowest := _lowest_like(data)) is not None:
        return [f"A rating below {lowest:g} is no like."]
    if data.events.label is not None:
        return []
    if data.events.rating is not None and data.options.rating_scale != COUNTS:
        return ["Any rating counts as a like, however low."]
    return ["An event, such as a purchase, counts as a like unless it is a dislike or was undone."]


def _ratio(result: Leaderboard, name: str) -> list[str]:
    ours, theirs = result.values(name), result.values(BASELINE)
    if (interval := ratio_interval(ours, theirs)) is None:
        return []
    return [
        f"That is {ours.mean() / theirs.mean():.2f} times as much, or between {interval[0]:.2f} "
        f"and {interval[1]:.2f} times allowing for chance (a 95% interval)."
    ]


def _headline(best: str, tied: list[str], clear: bool) -> str:
    if best == BASELINE:
        return "No model beats best-sellers here."
    if not clear:
        return f"{best} leads, but is not clearly better than best-sellers."
    if tied:
        return f"{best} beats best-sellers, and is level with {_listed(tied)}."
    return f"{best} is the best model here, and clearly beats best-sellers."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
