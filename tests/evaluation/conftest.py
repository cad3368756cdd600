from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_shop
from ripplerec.models.model import Span


@pytest.fixture(scope="session")
def tables():
    return simulated_shop()


@pytest.fixture(scope="session")
def store(tables):
    return rr.read(tables.sales, items=tables.products, users=tables.customers)


@pytest.fixture(scope="session")
def clicks():
    """A labelled log in which users mostly click the items of their own parity."""
    rng = np.random.default_rng(0)
    user, item = np.divmod(rng.permutation(100 * 40)[:3000], 40)
    label = (user % 2 == item % 2) ^ (rng.random(len(user)) < 0.1)
    return rr.read(pl.DataFrame({"user": user, "item": item, "label": label.astype(int)}))


@dataclass(frozen=True, eq=False)
class TableScorer(rr.Scorer):
    values: np.ndarray

    def score(self, query, pairs):
        return self.values[pairs.indices]


@pytest.fixture
def spy():
    """A model of one's own, and the datasets that it was fitted on. It is best at noise = 0."""
    fitted_on = []

    class Noisy(rr.Model):
        name = "noisy"

        noise: float = rr.setting(20.0, "Added to popularity.", ge=0, tune=Span(0, 30))
        draws: int | None = rr.setting(None, "Unused.", tune=Span(1, 9, log=True))
        colour: str = rr.setting("red", "Blue fails.", tune=("red", "green", "blue"))

        def fit(self, data, run):
            if self.colour == "blue":
                raise rr.InputError("Blue does not work.")
            fitted_on.append(data)
            noise = self.noise * np.random.default_rng(run.seed).random(data.n_items)
            return TableScorer((1 + data.item_degrees + noise).astype(np.float32))

    return Noisy, fitted_on
