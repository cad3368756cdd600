"""The timings of `blend_release`, as JSON. Its arguments are "fit" or "lists", and a log.

It runs in an earlier release too, so it imports nothing but their common public interface.
"""

import json
import sys
from functools import partial
from statistics import median
from timeit import repeat, timeit

import ripplerec as rr


def main(work: str, events: str) -> dict[str, float]:
    data, fitted = rr.read(events), []
    users = data.users.ids.shuffle(seed=0)[:40_000]
    rr.fit(data.with_events(data.events.take(slice(20_000)))).recommend(users[0])  # Starts Numba.
    fits = repeat(lambda: fitted.append(rr.fit(data)), number=1, repeat=3 if work == "fit" else 1)
    recommend = fitted[-1].recommend
    ones = [timeit(partial(recommend, user), number=1) for user in users[:1000]]
    found = {"fit": median(fits), "one": 1000 * median(ones)}
    if work == "lists":
        lists = repeat(partial(recommend, users, k=20), number=1, repeat=3)
        found["each"] = 1000 * median(lists) / len(users)
    return found


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
