"""A storefront's rules: its shelves, its pages, and the experiments that run on them."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from ripplerec.errors import InputError, suggestion
from ripplerec.recommender.options import ListOptions

SourceName: TypeAlias = Literal["recommend", "similar", "trending", "popular", "again"]
SOURCES = get_args(SourceName)


class Shelf(NamedTuple):
    """A kind of list that is asked for by name."""

    source: SourceName
    options: ListOptions
    by: str = "auto"  # for `similar`
    explain: bool = False
    sink: bool = True  # whether items that someone was often shown, and ignored, move down


@dataclass(frozen=True)
class Experiment:
    """Variants of one shelf. The first is the control."""

    name: str
    shelf: str
    variants: Mapping[str, Shelf]
    shares: Mapping[str, float]  # of people that each variant should get
    overrides: Mapping[str, Any]  # each variant's, as written

    @property
    def control(self) -> str:
        return next(iter(self.variants))

    @cached_property
    def version(self) -> str:
        """Changes when the variants do, since lists from before then compare other things."""
        design = [self.shelf, self.overrides, self.shares]
        return blake2b(json.dumps(design, sort_keys=True).encode(), digest_size=4).hexdigest()

    def variant_for(self, unit: str) -> str:
        """The variant of a user or session, by weighted rendezvous hashing.

        Each variant draws a waiting time from the names alone, and the shortest wins. So every
        process agrees, and adding or removing a variant moves nobody between the others.
        """

        def wait(variant: str) -> float:
            digest = blake2b(ascii((self.name, variant, unit)).encode(), digest_size=6).digest()
            return -math.log((int.from_bytes(digest) + 0.5) / 2**48) / self.shares[variant]

        return min(self.variants, key=wait)


@dataclass(frozen=True)
class Rules:
    """A parsed rules file."""

    shelves: Mapping[str, Shelf]
    pages: Mapping[str, tuple[str, ...]]
    experiments: Mapping[str, Experiment]
    written: Mapping[str, Any]  # the file's own tables

    @property
    def simulated(self) -> bool:
        """Whether the shoppers are not real, which pages and reports must then say."""
        return self.written.get("simulated", False)

    @cached_property
    def experiment_on(self) -> dict[str, Experiment]:
        """By the name of the shelf."""
        return {experiment.shelf: experiment for experiment in self.experiments.values()}

    def shelf(self, name: str, variant: str | None) -> Shelf:
        """Someone with no variant sees the control, if the shelf has an experiment."""
        if (experiment := self.experiment_on.get(name)) is None:
            return self.shelves[name]
        return experiment.variants[variant or experiment.control]

    def may_use(self, name: str, source: SourceName) -> bool:
        """Whether a shelf has this source, in any of its variants."""
        experiment = self.experiment_on.get(name)
        kinds = experiment.variants.values() if experiment else [self.shelves[name]]
        return any(shelf.source == source for shelf in kinds)

    def shelves_of(self, name: str) -> tuple[str, ...]:
        """The shelves of a page. A shelf's name stands for a page that has only that one."""
        if name in self.pages or name in self.shelves:
            return self.pages.get(name, (name,))
        raise unknown("page", name, {**self.pages, **self.shelves})

    def require_variants(self, variants: Mapping[str, str]) -> None:
        for name, variant in variants.items():
            if name not in self.experiments:
                raise unknown("experiment", name, self.experiments)
            if variant not in self.experiments[name].variants:
                raise unknown("variant", variant, self.experiments[name].variants)

    def require_item(self, shelves: Iterable[str], item: object) -> None:
        """In any variant, so that a call cannot work for some people and fail for others."""
        for name in shelves if item is None else ():
            if self.may_use(name, "similar"):
                raise InputError(f"The shelf {name!r} lists items like one on show. Give the item.")


def unknown(kind: str, name: str, known: Mapping[str, Any]) -> InputError:
    advice = suggestion(name, known) if known else "None has been set with `configure`."
    return InputError(f"There is no {kind} {name[:60]!r}. {advice}")
