"""How objects show themselves in a notebook. All text is escaped here, so callers pass it plain."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is already escaped."""


# Colours are inherited or translucent, so that light and dark themes both work.
_CARD = "border:1px solid #8886;border-radius:6px;padding:8px 14px;max-width:62em;overflow-x:auto"
_CELL = "padding:2px 10px;vertical-align:top;overflow-wrap:break-word"
_NO_MATHS = "tex2jax_ignore mathjax_ignore"  # Two prices in dollars must not become a formula.


def card(title: str, subtitle: str, *blocks: Html) -> str:
    """A framed heading, with the blocks below it."""
    heading = f'<b>{escape(title)}</b> <span style="opacity:.7">{escape(subtitle)}</span>'
    return f'<div class="{_NO_MATHS}" style="{_CARD}"><div>{heading}</div>{"".join(blocks)}</div>'


def strong(text: object) -> Html:
    return Html(f"<b>{_escaped(text)}</b>")


def lines(texts: Iterable[str]) -> Html:
    return Html("".join(f'<p style="margin:.4em 0">{escape(text)}</p>' for text in texts))


def folded(title: str, block: Html) -> Html:
    """A block that a click opens. An empty one is left out."""
    summary = f'<summary style="cursor:pointer;margin:.4em 0">{escape(title)}</summary>'
    return Html(f"<details>{summary}{block}</details>" if block else "")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> Html:
    """The first `labels` columns are set flush left, and the rest, as numbers, flush right."""

    def row(cells: Sequence[object], tag: str) -> str:
        sides = ["left"] * labels + ["right;white-space:nowrap"] * len(cells)
        return "<tr>{}</tr>".format(
            "".join(
                f'<{tag} style="{_CELL};text-align:{side}">{_escaped(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=False)
            )
        )

    if not (body := "".join(row(cells, "td") for cells in rows)):
        return Html("")
    head = f"<thead>{row(header, 'th')}</thead>" if header else ""
    style = "border-collapse:collapse;margin:.5em 0;table-layout:auto;color:inherit;font:inherit"
    return Html(f'<table style="{style}">{head}<tbody>{body}</tbody></table>')


def facts(pairs: Iterable[tuple[str, object]]) -> Html:
    """Names and their values. A name with no value is left out."""
    return table((), [(strong(name), value) for name, value in pairs if value], labels=2)


def _escaped(value: object) -> str:
    return value if isinstance(value, Html) else escape(str(value))
