"""Postage, fees and manual charges, told from products by how they behave in orders.

A product is chosen: it keeps company with related products, comes in several units, turns up more
in large orders and is sometimes all that an order holds. A charge is added by the shop.
"""

import numpy as np

from ripplerec.data.events import Events
from ripplerec.kernels.csr import Array, CSRPattern
from ripplerec.kernels.histories import RETURNED, SEEN

FEWEST_ORDERS = 25
ENOUGH_SIGNS = 3  # where a strong one counts for more than one
MOST_LINES = 2_000_000  # the latest, which show a fee as well as all do
SURPRISE = 10  # a sign counts only if a product would show it with odds of about e^-10
# `_affinity` is 1 for what goes with anything. Products with close companions reach 10 and more.
NO_AFFINITY, WEAK_AFFINITY = 1.15, 3.0


def find_fees(events: Events, n_items: int) -> Array:
    """The indices of the items that are charges, and not products."""
    if events.basket is None:
        return np.empty(0, np.int64)
    events = events.take(slice(-MOST_LINES, None))
    events = events.take(events.column("basket") >= 0)
    bought = events.take(events.liked & (events.feedback & SEEN != 0))
    returned = events.take(events.feedback == RETURNED)
    is_fee = _are_adjustments(bought, returned, n_items)
    # One charge hides the next: gift wrap is the last line only once postage is set aside.
    while len(bought) and (found := _are_added_charges(bought, n_items)).any():
        is_fee |= found
        bought = bought.take(~found[bought.item])
    return np.flatnonzero(is_fee)


def _are_adjustments(bought: Events, returned: Events, n_items: int) -> Array:
    """Discounts and manual corrections are often credited to someone who never bought them."""
    held, pairs = np.append(np.sort(bought.pairs), np.iinfo(np.int64).max), returned.pairs
    is_unearned = held[np.searchsorted(held, pairs)] != pairs
    unearned, credits, sales = (
        np.bincount(items, minlength=n_items)
        for items in (returned.item[is_unearned], returned.item, bought.item)
    )
    # A product that was sold before the log began is credited like that too, but seldom.
    usual = len(returned) / max(len(bought), 1)
    is_frequent = (unearned >= FEWEST_ORDERS) & (unearned > max(0.2, 3 * usual) * sales)
    return is_frequent & (2 * unearned > credits)


def _are_added_charges(lines: Events, n_items: int) -> Array:
    """No one sign is enough, since some product shows each."""
    lines = lines.take(np.argsort(lines.column("basket"), kind="stable"))
    items, orders = lines.item, np.cumsum(np.diff(lines.column("basket"), prepend=-1) != 0) - 1
    sizes, counts = np.bincount(orders)[orders], np.bincount(items, minlength=n_items)

    def mean(values: Array, among: Array | slice = slice(None)) -> Array:
        totals = np.bincount(items[among], values[among], n_items)
        return totals / np.maximum(np.bincount(items[among], minlength=n_items), 1)

    def is_always(holds: Array) -> Array:
        return (mean(holds) >= 0.98) & (counts * (1 - holds.mean()) >= SURPRISE)

    is_one_unit, is_never_alone = is_always(lines.column("quantity") == 1), is_always(sizes > 1)
    signs = is_one_unit.astype(int) + is_never_alone
    # An order with twice the lines is twice as likely to hold a product, but has one fee.
    logs = np.log(sizes)
    shortfall = logs.mean() - mean(logs)
    of_a_fee = logs.mean() - np.average(logs, weights=1 / sizes)
    certainty = shortfall * np.sqrt(counts) / max(logs.std(), 1e-9)
    signs += (shortfall > of_a_fee / 2) & (certainty > 5)
    signs += (shortfall > 0.8 * of_a_fee) * np.digitize(certainty, [5, 20])
    if not _are_sorted(items, orders):
        is_long = sizes >= 3
        is_often_long = np.bincount(items[is_long], minlength=n_items) >= FEWEST_ORDERS
        ends = (np.diff(orders, prepend=-1) != 0, np.diff(orders, append=-1) != 0)
        excess = np.maximum(*(mean(end - 1 / sizes, is_long) for end in ends))
        signs += 2 * (is_often_long & (excess > 0.3) & (excess**2 * counts > SURPRISE))

    is_suspect = (signs >= ENOUGH_SIGNS) | (is_one_unit & is_never_alone)
    is_suspect &= (counts >= FEWEST_ORDERS) & (mean(sizes == 1) < 0.1)
    if is_suspect.any():
        baskets = CSRPattern.of(orders, items, int(orders[-1]) + 1)
        for item in np.flatnonzero(is_suspect).tolist():
            limit = WEAK_AFFINITY if signs[item] >= ENOUGH_SIGNS else NO_AFFINITY
            is_suspect[item] = _affinity(baskets, item, orders[items == item], counts) < limit
    return is_suspect


def _are_sorted(items: Array, orders: Array) -> bool:
    """Whether the export sorts an order's lines by item. Then a line's place tells nothing."""
    steps = np.diff(items)[np.diff(orders) == 0]
    return bool(len(steps)) and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.98


def _affinity(baskets: CSRPattern, item: int, holders: Array, counts: Array) -> float:
    """How much more often than by chance two of an item's orders share another item."""
    own = baskets.take(np.unique(holders))
    own = own.keep(own.indices != item)
    shares = np.where(np.arange(len(counts)) == item, 0, counts) / (counts.sum() - counts[item])
    together = np.bincount(own.indices, minlength=len(counts)).astype(float)
    pairs = together.sum() ** 2 - np.sum(own.lengths.astype(float) ** 2)
    return float(np.sum(together * (together - 1) / np.maximum(shares, 1e-12)) / max(pairs, 1))
