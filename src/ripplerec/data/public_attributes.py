"""The attributes that a shopper may hear of.

A catalogue may hold margins and suppliers under any name, so this works by an allow-list.
"""

import re

from ripplerec.data.options import ReadOptions

# What any product page shows, as a reason says it: "Same brand as ...".
_NOUNS = (
    "actor album artist author brand category collection color colour composer cuisine designer "
    "director fabric flavor flavour franchise genre language material publisher series studio "
    "style theme topic writer"
)
PUBLIC = {spelling: noun for noun in _NOUNS.split() for spelling in (noun, f"{noun}s")} | {
    "categories": "category",
    "subcategory": "category",
    "cast": "actor",
    "starring": "actor",
    "directed by": "director",
    "written by": "writer",
}
_AFFIXES = re.compile(r"^(item|product|movie|film|book|main|primary|sub) | (names?|ids?|\d)$")


def public_noun(name: str, options: ReadOptions) -> str | None:
    """What a reason calls an attribute or a relation, or None if it is private."""
    listed = {word.lower() for word in options.public_attributes}
    words = _words(name)
    usual = PUBLIC.get(_AFFIXES.sub("", words))
    if listed & {"all", name.lower()}:
        return usual or words or name
    return None if "none" in listed else usual


def _words(name: str) -> str:
    """Plain words for a name such as directedBy, Directed_By or film.film.directed_by."""
    if re.match(r"https?://|\w+\.\w+\.\w+$", name):
        name = re.split(r"[./#]", name)[-1]
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", name))).lower()
