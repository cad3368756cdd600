"""What a reproduction is to run, and which data sets it found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError
from ripplerec.evaluation.reproduce.sources import PublicSet
from ripplerec.models.model import Run
from ripplerec.report.page import Provenance, Section

FULL_SEEDS = 5

Record: TypeAlias = dict[str, Any]  # one line of results: what was run, and its metrics


@dataclass
class Plan:
    root: Path | None
    full: bool
    device: str
    missing: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # a line for each set that was read

    @property
    def seeds(self) -> range:
        return range(FULL_SEEDS if self.full else 1)

    def run(self, seed: int) -> Run:
        return Run(seed, self.device)

    def each(self, sets: Sequence[PublicSet]) -> list[tuple[PublicSet, Dataset, int]]:
        """Each available data set, once for each seed. Missing ones are noted, unless all are."""
        loaded = []
        for source in sets:
            try:
                loaded.append((source, source.load(self.root)))
            except InputError as error:
                self.missing.append(str(error))
        if not loaded:
            raise InputError(" ".join(self.missing))
        self.found += [
            f"{source.title}: {len(data.events):,} events of {data.n_users:,} users, and "
            f"{data.n_items:,} items."
            for source, data in loaded
        ]
        return [(source, data, seed) for source, data in loaded for seed in self.seeds]

    def missing_section(self) -> list[Section]:
        return [Section("Missing data sets", self.missing)] if self.missing else []

    def provenance(self, paper: str) -> Provenance:
        root = self.root and str(self.root)
        return Provenance(self.found, f"reproduce({paper!r}, {root!r}, full={self.full})")

    @property
    def seeds_note(self) -> str:
        if self.full:
            return f"Our figures are means of {FULL_SEEDS} seeds."
        return f"One seed was run, not the {FULL_SEEDS} of --full, so a small gap could be chance."
