"""What a page is made of, and how it is written out."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import cycle
from typing import NamedTuple, TypeAlias

import jinja2

from ripplerec import __version__
from ripplerec.invocation import command_line
from ripplerec.io.writing import replacing
from ripplerec.report.charts import Bars, Lines
from ripplerec.report.tables import Table

COLOURS = ("blue", "orange", "green", "pink", "violet", "sky", "red", "olive")  # see page.css
BASELINE_COLOURS = ("grey", "ink")


class Terms(NamedTuple):
    """Words that a reader may not know, each with its meaning."""

    meanings: Mapping[str, str]


class Suggestion(NamedTuple):
    item: str
    reason: str
    badge: str = ""  # marks it out, as "hit" does


class Sample(NamedTuple):
    """Someone, and the lists that they were shown."""

    title: str
    history: Sequence[str]  # lines about them
    lists: Mapping[str, Sequence[Suggestion]]


class Figure(NamedTuple):
    """A headline number."""

    value: str
    about: str


Block: TypeAlias = str | Table | Lines | Bars | Terms | Sample


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Provenance:
    """Where a page's figures came from. It notes the time and the command line by itself."""

    data: Sequence[str]  # lines that tell this data from any other
    call: str  # the Python call, which is shown if no command line is running
    command: str | None = field(default_factory=command_line)
    made: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str  # the finding, in one plain sentence
    lead: Sequence[str]  # the sentences that back it, and say how sure it is
    sections: Sequence[Section]
    provenance: Provenance
    figures: Sequence[Figure] = ()
    baselines: Sequence[str] = ()  # up to two names that charts draw without colour

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ripplerec.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        # A name keeps its colour through the page.
        colours = defaultdict(
            cycle(COLOURS).__next__, zip(self.baselines, BASELINE_COLOURS, strict=False)
        )
        return environment.get_template("page.html").render(
            page=self,
            version=__version__,
            colour=colours.__getitem__,
            kind=lambda block: type(block).__name__,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        html = self.html()
        with replacing(path) as file:
            file.write(html.encode(errors="replace"))  # A file's name may not be valid Unicode.

    def markdown(self) -> str:
        """The words and the tables alone."""
        parts = [f"## {self.title}", " ".join([self.verdict, *self.lead])]
        for title, blocks in self.sections:
            if kept := [block for block in blocks if isinstance(block, str | Table)]:
                parts += [
                    f"### {title}",
                    *(b if isinstance(b, str) else b.markdown() for b in kept),
                ]
        return "\n\n".join(parts)
