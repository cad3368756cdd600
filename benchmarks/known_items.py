"""Queries for one known item, made by rule from its title. Peers import this too."""

import random
import re
import string

KINDS = ("dropped", "reordered", "misspelt", "half-typed")


def known_item_query(title: str, kind: str, rng: random.Random) -> str:
    """Two to four of a title's words, at random, and then changed as `kind` says.

    A word is what stands between spaces, in lower case and without punctuation at its ends.
    """
    words = [word.strip(string.punctuation) for word in title.lower().split()]
    words = [word for word in words if re.search(r"\w", word)]
    kept = sorted(rng.sample(range(len(words)), min(rng.randint(2, 4), max(len(words) - 1, 1))))
    words = [words[place] for place in kept]
    if kind == "reordered":
        words = words[1:] + words[:1]
    if kind == "misspelt" and (long := [at for at, word in enumerate(words) if len(word) >= 4]):
        place = rng.choice(long)
        words[place] = misspelt(words[place], rng)
    if kind == "half-typed":
        words[-1] = words[-1][: max((len(words[-1]) + 1) // 2, 2)]
    return " ".join(words)


def misspelt(word: str, rng: random.Random) -> str:
    """With a letter dropped, added, changed, or swapped with the next, anywhere in the word."""
    at, letter = rng.randrange(len(word) - 1), rng.choice(string.ascii_lowercase)
    pair = word[at : at + 2]
    slip = rng.choice([pair[0], pair[1], pair[0] + letter + pair[1], letter + pair[1], pair[::-1]])
    return word[:at] + slip + word[at + 2 :]
