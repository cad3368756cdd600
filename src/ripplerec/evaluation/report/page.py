"""What a page is made of. Every text in it is plain text, and is escaped on the way out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import jinja2
import polars as pl

from ripplerec import __version__
from ripplerec.io.writing import replacing


class Cell(NamedTuple):
    text: str
    aside: str = ""  # shown smaller after the text, such as a margin
    best: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.aside}".strip()


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int = 1  # how many leading columns hold words, and are set flush left

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame([[*map(str, row)] for row in self.rows], self.header, orient="row")

    def markdown(self) -> str:
        lines = [list(self.header)]
        lines += [[f"**{cell}**" if cell.best else str(cell) for cell in row] for row in self.rows]
        widths = [max(4, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * (w - 1) + "-:"[c >= self.labels] for c, w in enumerate(widths)])
        pads = [str.ljust if column < self.labels else str.rjust for column in range(len(widths))]
        padded = (zip(pads, line, widths, strict=True) for line in lines)
        return "\n".join(f"| {' | '.join(pad(t, w) for pad, t, w in line)} |" for line in padded)


class Chart(NamedTuple):
    about: str  # the alternative text
    data_url: Callable[[], str]  # draws it, which only an HTML page needs


class Suggestion(NamedTuple):
    item: str
    reason: str
    hit: bool


class Sample(NamedTuple):
    """One user, and what each model showed them."""

    user: str
    history: str
    lists: dict[str, list[Suggestion]]


class Figure(NamedTuple):
    """A headline number."""

    value: str
    about: str


Block: TypeAlias = str | Table | Chart | Sample


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    verdict: str
    lead: Sequence[str]  # the sentences under the verdict
    sections: Sequence[Section]
    figures: Sequence[Figure] = ()

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ripplerec.evaluation.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        template = environment.get_template("page.html")
        return template.render(page=self, version=__version__, kind=lambda b: type(b).__name__)

    def save(self, path: str | os.PathLike[str]) -> None:
        html = self.html()
        with replacing(path) as file:
            file.write(html.encode())

    def markdown(self) -> str:
        """The words and the tables, without the charts."""
        parts = [f"## {self.title}", " ".join([self.verdict, *self.lead])]
        for section in self.sections:
            parts.append(f"### {section.title}")
            for block in section.blocks:
                if isinstance(block, str | Table):
                    parts.append(block if isinstance(block, str) else block.markdown())
        return "\n\n".join(parts)
