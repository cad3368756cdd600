"""An experiment's variants against its control, with a verdict in plain words."""

import json
import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import polars as pl

from ripplerec.data.events import DAY
from ripplerec.errors import counted
from ripplerec.experiments.statistics import (
    Lift,
    has_sample_ratio_mismatch,
    lift_over,
)
from ripplerec.kernels.csr import Array
from ripplerec.recommender.rules import Experiment

AFTERMATH = 7 * DAY  # Purchases any later would only dilute the lift of an ended experiment.

Verdict = Literal[
    "control", "too little data", "sample-ratio mismatch", "no clear difference", "better", "worse"
]


class Variant(NamedTuple):
    users: int
    purchases_per_user: float | None
    lift: Lift
    verdict: Verdict


class Comparison(NamedTuple):
    name: str
    shelf: str
    variants: Mapping[str, Variant]  # the control first
    warnings: tuple[str, ...]

    @property
    def control(self) -> str:
        return next(iter(self.variants))

    @property
    def verdict(self) -> str:
        _, *others = self.variants.items()
        return " ".join(dict.fromkeys(self._sentence(*other) for other in others))

    def to_dict(self) -> dict[str, Any]:
        names = "name", "shelf", "control", "verdict", "warnings"
        return {name: getattr(self, name) for name in names}

    def _sentence(self, name: str, variant: Variant) -> str:
        if variant.verdict == "sample-ratio mismatch":
            return "No verdict, because the users are not split as the rules say."
        if variant.verdict == "too little data":
            return "Too little data for a verdict: it takes more users, and more buyers."
        lift, low, high = (percent(bound or 0) for bound in variant.lift)
        finding = {
            "better": f"“{name}” sells more than “{self.control}”",
            "worse": f"“{name}” sells less than “{self.control}”",
            "no clear difference": f"No clear difference yet between “{name}” and “{self.control}”",
        }[variant.verdict]
        return f"{finding}: {lift} purchases per user (95% interval: {low} to {high})."


def percent(lift: float) -> str:
    return f"{lift:+.1%}"


def judged(counts: Mapping[str, Array], shares: Mapping[str, float]) -> dict[str, Variant]:
    """From each variant's purchases, as a count for each user. The control is the first share."""
    control, *others = shares
    is_mismatched = has_sample_ratio_mismatch([len(counts[n]) for n in shares], [*shares.values()])
    variants = {}
    for name in shares:
        own = counts[name]
        lift = Lift(None) if name == control else lift_over(counts[control], own, len(others))
        verdict: Verdict
        if name == control:
            verdict = "control"
        elif is_mismatched:
            verdict = "sample-ratio mismatch"
        elif lift.low is None or lift.high is None:
            verdict = "too little data"
        else:
            verdict = (
                "better" if lift.low > 0 else "worse" if lift.high < 0 else "no clear difference"
            )
        variants[name] = Variant(len(own), float(own.mean()) if len(own) else None, lift, verdict)
    return variants


def comparisons_of(
    exposures: pl.DataFrame, purchases: pl.DataFrame, running: Mapping[str, Experiment]
) -> tuple[Comparison, ...]:
    """The running experiments as the rules have them, and ended ones as at their last list."""
    exposures = exposures.drop_nulls("experiment")
    last_lists = exposures.group_by("experiment", "shelf").agg(
        pl.col("version", "shares", "last").get(pl.col("last").arg_max())
    )
    designs = {
        (name, shelf): (version, dict(json.loads(shares)), last + AFTERMATH)
        for name, shelf, version, shares, last in last_lists.iter_rows()
    }
    for name, each in running.items():
        designs[name, each.shelf] = each.version, dict(each.shares), math.inf
    found = []
    for (name, shelf), (version, shares, end) in sorted(designs.items()):
        own = exposures.filter(experiment=name, shelf=shelf)
        current = own.filter(version=version)
        variants, warnings = _compared(current, purchases, shares, end)
        if len(current) < len(own):
            warnings.append("The experiment was edited. Its users and lifts count from the edit.")
        found.append(Comparison(name, shelf, variants, tuple(warnings)))
    return tuple(found)


def _compared(
    exposures: pl.DataFrame, purchases: pl.DataFrame, shares: Mapping[str, float], end: float
) -> tuple[dict[str, Variant], list[str]]:
    """The variants of one version of an experiment, and any warnings.

    A user stays with the variant that they got first, and all of their purchases from then on
    count.
    """
    exposures = exposures.drop_nulls("user")
    assigned = (
        exposures.sort("first").unique("user", keep="first").select("user", "variant", "first")
    )
    bought = (
        purchases.join(assigned, "user")
        .filter(pl.col("time").is_between("first", end))
        .group_by("user")
        .len()
    )
    users = assigned.join(bought, "user", "left").sort("len")  # Sorted, the sums always agree.
    counts = {v: users.filter(variant=v)["len"].fill_null(0).to_numpy() for v in shares}
    variants, warnings = judged(counts, shares), []
    if any(variant.verdict == "sample-ratio mismatch" for variant in variants.values()):
        split = ", ".join(
            f"“{v}” has {len(counts[v]):,} ({len(counts[v]) / len(users):.1%}, due {share:.1%})"
            for v, share in shares.items()
        )
        warnings.append(
            f"Sample-ratio mismatch: {split}. Something may be dropping one variant's requests, "
            "or caching its pages."
        )
    if mixed := exposures.filter(pl.col("user").is_duplicated())["user"].n_unique():
        warnings.append(
            f"{counted(mixed, 'user')} saw more than one variant, as happens on signing in. Each "
            "counts under the first, which can make a lift look smaller than it is."
        )
    return variants, warnings
