"""A comparison's result in plain words, which claim no more than the paired tests allow."""

import numpy as np

from ripplerec.evaluation.labels import LABELS
from ripplerec.evaluation.leaderboard import BASELINE, Leaderboard
from ripplerec.evaluation.statistics import SIGNIFICANCE

FEW_USERS = 50


def verdict(result: Leaderboard) -> list[str]:
    """A headline, and then the sentences that back it."""
    rows = {row["model"]: row for row in result.table.to_dicts()}
    best, label = result.models[0], LABELS[result.metric]
    level = [name for name in result.models[1:] if rows[name]["p_value"] >= SIGNIFICANCE]
    tied = [name for name in level if name != BASELINE]

    def figure(name: str) -> str:
        return label.form.format(rows[name][result.metric])

    metric = f"{label.title}@{result.k}"
    if len(rows) == 1:
        lines = ["Only best-sellers were measured.", f"Their {metric} is {figure(best)}."]
    elif best == BASELINE:
        second = result.models[1]
        lines = ["No model beats best-sellers here."]
        lines += [f"Their {metric} is {figure(best)}, against {figure(second)} for {second}."]
    else:
        lines = [_headline(best, tied, clear=BASELINE not in level)]
        against = f"against {figure(BASELINE)} for best-sellers"
        lines += [f"The {metric} of {best} is {figure(best)}, {against}."]
    if tied:
        lines += [f"The gap to {_listed(tied)} could be chance."]
    if "auc" in result.table.columns:
        top = result.table.row(result.table["auc"].arg_max() or 0, named=True)
        lines += [f"On the labelled rows, {top['model']} has the best AUC: {top['auc']:.4f}."]
    if (tested := len(result.values(best))) < FEW_USERS:
        lines += [f"These figures are rough: the number of users tested is only {tested}."]
    return lines


def protocol(result: Leaderboard) -> list[str]:
    """How the figures were made."""
    first, folds = result.splits[0], len(result.splits)
    tested = sum(len(split.test) for split in result.splits)
    lines = [
        f"The events were split {first.about}: {len(first.train.events):,} to train on, and "
        f"{tested:,} to test{f' in {folds} folds' * (folds > 1)}.",
        f"Each of {len(result.values(BASELINE)):,} users got the top {result.k} of all "
        f"{result.splits[-1].train.n_items:,} items.",
        "Items that a user already has stay in their list and their truth."
        if first.repeats
        else "Items that a user already has leave both their list and their truth.",
    ]
    if unknown := np.mean(
        np.concatenate([s.truth.indices >= s.train.n_items for s in result.splits])
    ):
        lines += [f"{unknown:.1%} of the likes to find are of items that no model could know."]
    return lines


def _headline(best: str, tied: list[str], clear: bool) -> str:
    if not clear:
        return f"{best} leads, but is not clearly better than best-sellers."
    if tied:
        return f"{best} beats best-sellers, and is level with {_listed(tied)}."
    return f"{best} is the best model here, and clearly beats best-sellers."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
