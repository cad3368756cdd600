"""Random sequences of upkeep, on each store, against a plain list of events."""

import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from types import SimpleNamespace

import pytest

import ripplerec as rr
from ripplerec.data import arrivals

START = 1_740_000_000
USERS, ITEMS = [f"u{n}" for n in range(12)], [f"i{n}" for n in range(6)]

# How a shop's export shows a sale. Its server is sent the true time, or none, and the same ids.
STYLES = {
    "exact": lambda sale: {"time": sale.time},
    "minutes": lambda sale: {"time": sale.time // 60 * 60},
    "another clock": lambda sale: {"time": sale.time + 300, "event_id": f"e{sale.number}"},
    "local time": lambda sale: {"time": sale.time - 5 * 3600, "basket": f"o{sale.number}"},
}


@dataclass(frozen=True)
class Sale:
    number: int
    user: str
    item: str
    time: int


@dataclass
class Expected:
    """What the model should hold. A generation is its sales, and how much of the log it covers."""

    generations: list
    log: list = field(default_factory=list)
    forgotten: set = field(default_factory=set)
    retired: set = field(default_factory=set)

    def held(self):
        sales, position = self.generations[0]
        return {sale for sale in {*sales, *self.log[position:]} if sale.user not in self.forgotten}

    def publish(self, sales):
        self.generations = [(sales, len(self.log)), self.generations[0]]


class Shop:
    def __init__(self, new_place, seed):
        self.rng, self.now, self.sales = random.Random(seed), START, []
        self.style = list(STYLES.values())[seed % len(STYLES)]
        self.new_place, self.path = new_place, new_place()
        for _ in range(30):
            self.sell_offline()
        rr.fit(self.export(self.sales), "popular", onto=self.path)
        self.expected = Expected([(set(self.sales), 0)])
        self.restart()

    def owner(self, user):
        return user

    def export(self, sales):
        return [{"user": sale.user, "item": sale.item} | self.style(sale) for sale in sales]

    def sell_offline(self):
        self.now += self.rng.randrange(600, 40_000)
        pair = self.rng.choice(USERS), self.rng.choice(ITEMS)
        if self.sales and self.rng.random() < 0.4:  # a true repeat
            pair = self.sales[-1].user, self.sales[-1].item
        self.sales.append(Sale(len(self.sales), *pair, self.now))

    def sell_online(self):
        self.sell_offline()
        [event] = self.export(self.sales[-1:])
        sale, held = self.sales[-1], self.expected.held()
        unseen = {(old.user, old.item) for old in self.sales[:-1] if old not in held}
        # Without a time, it could not be told from an earlier sale that the model has not seen.
        if (sale.user, sale.item) in unseen or self.rng.random() < 0.6:
            event["time"] = self.now
        else:
            event["time"] = None
        for _ in range(1 + ("event_id" in event)):  # Only an id makes a retry safe.
            self.live.update([event], fresh=True)
        self.expected.log.append(self.sales[-1])

    def update(self):
        sales = self.sales[-self.rng.randrange(1, 20) :]
        self.expected.log += set(sales) - self.expected.held()
        self.change(lambda model: model.update(self.export(sales)))

    def fit(self):
        sales = self.sales[: len(self.sales) - self.rng.randrange(4)]
        if self.rng.random() < 0.5:
            rr.fit(self.export(sales), "popular", onto=self.path, force=True)
        else:
            rr.fit(self.export(sales), "popular").save(self.path)
        self.expected.publish({*sales, *self.expected.log})

    def refit(self):
        self.change(lambda model: model.refit(force=True))
        self.expected.publish(self.expected.held())

    def forget(self):
        if len(self.expected.forgotten) < 4:
            self.expected.forgotten.add(user := self.rng.choice(USERS))
            self.change(lambda model: model.forget(user))

    def retire(self):
        item = self.rng.choice(ITEMS)
        action = "restore" if item in self.expected.retired else "retire"
        self.expected.retired ^= {item}
        self.change(lambda model: getattr(model, action)(item))

    def rollback(self):
        if len(self.expected.generations) > 1:
            rr.rollback(self.path)
            self.expected.generations.reverse()

    def copy(self):
        source, self.path = self.path, self.new_place()
        rr.copy(source, self.path)
        self.restart()

    def restart(self):
        self.live = rr.load(self.path, live=True)

    def change(self, action):
        """On the live model, or in memory and then saved."""
        if self.rng.random() < 0.5:
            action(self.live)
        else:
            action(model := rr.load(self.path))
            model.save(self.path)

    def check(self):
        self.live.refresh()
        wanted = Counter((sale.user, sale.item) for sale in self.expected.held())
        for model in (self.live, rr.load(self.path)):
            data, info = model.data, model.info()
            users = map(self.owner, data.users.ids[data.events.user])
            items = data.items.ids[data.events.item]
            assert Counter(zip(users, items, strict=True)) == wanted
            assert set(info["retired"]) == self.expected.retired
            assert info["forgotten_users"] == len(self.expected.forgotten)
            assert self.expected.forgotten.isdisjoint(data.users.ids)


class ShopWithSessions(Shop):
    """Each sale is in a session, and is anonymous if that has not signed in yet."""

    def __init__(self, new_place, seed):
        self.sessions, self.open, self.anonymous = {}, {}, set()
        self.posted, self.signed_in, self.expected = set(), set(), Expected([])
        super().__init__(new_place, seed)

    def owner(self, user):
        return user.removeprefix("session:").partition("-")[0]

    def export(self, sales):
        """Some exports give a session's earlier rows to its user, and some leave them alone."""
        fills_in, rows = self.rng.random() < 0.5, super().export(sales)
        for sale, row in zip(sales, rows, strict=True):
            row["session"] = session = self.sessions[sale]
            if sale in self.anonymous and not (fills_in and session in self.signed_in):
                row["user"] = None
        return rows

    def sell_offline(self):
        super().sell_offline()
        sale = self.sales[-1]
        if sale.user not in self.open or self.rng.random() < 0.2:
            self.open[sale.user] = f"{sale.user}-{sale.number}"
        self.sessions[sale] = session = self.open[sale.user]
        if sale.user in self.expected.forgotten or self.rng.random() < 0.25:
            self.signed_in.add(session)
        elif session not in self.signed_in:
            self.anonymous.add(sale)

    def sign_in(self, session=None):
        session = session or self.rng.choice([*self.open.values()])
        self.signed_in.add(session)
        if (user := self.owner(session)) not in self.expected.forgotten:
            self.posted.add(f"session:{session}")
        self.change(lambda model: model.update([{"user": user, "session": session}], fresh=True))

    def forget(self):
        """Only a session that has signed in can be known as the user's."""
        if len(self.expected.forgotten) < 4:
            user = self.rng.choice(USERS)
            for session in sorted({s for s in self.sessions.values() if self.owner(s) == user}):
                self.sign_in(session)
            self.expected.forgotten.add(user)
            self.change(lambda model: model.forget(user))

    def check(self):
        super().check()
        users = self.live.data.users.ids.drop_nulls()
        assert self.posted.isdisjoint(users)
        assert self.live.info()["users"] == len(users)


STEPS = ["sell_online"] * 4 + ["sell_offline", "update", "fit", "rollback"] * 2
STEPS += ["refit", "forget", "retire", "copy", "restart"]


@pytest.mark.filterwarnings("ignore:Retired, though not in the catalogue")
@pytest.mark.parametrize("kind", [Shop, ShopWithSessions])
@pytest.mark.parametrize(
    ("new_place", "seed"),
    [*product(["folder"], range(8)), *product(["url"], range(len(STYLES)))],
    indirect=["new_place"],
)
def test_no_event_is_lost_or_doubled(new_place, monkeypatch, kind, seed):
    shop, done = kind(new_place, seed), []
    steps = STEPS + ["sign_in"] * 3 * (kind is ShopWithSessions)
    monkeypatch.setattr(arrivals, "time", SimpleNamespace(time=lambda: shop.now + 0.25))
    for step in shop.rng.choices(steps, k=40):
        done.append(step)
        getattr(shop, step)()
        try:
            shop.check()
        except AssertionError as error:
            error.add_note(f"After {', '.join(done)}")
            raise
