"""Pair incoming events off against those already held."""

import numpy as np

from ripplerec.kernels.compiling import kernel
from ripplerec.kernels.rows import Array


@kernel
def find_twins(starts: Array, stops: Array, lows: Array, highs: Array, held: Array) -> Array:
    """Which incoming events have a twin among `held[start:stop]`. A twin is claimed only once.

    A twin has every field between the event's lows and highs. NaN on either side matches.
    """
    claimed, found = np.zeros(len(held), np.bool_), np.zeros(len(starts), np.bool_)
    for event in range(len(starts)):
        for twin in range(starts[event], stops[event]):
            differs = claimed[twin]
            for field in range(held.shape[1]):
                value = held[twin, field]
                differs = differs or value < lows[event, field] or value > highs[event, field]
            if not differs:
                claimed[twin] = found[event] = True
                break
    return found
