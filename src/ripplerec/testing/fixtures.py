"""The shop that the contract is checked on, and a model fitted to it."""

from functools import cache
from pathlib import Path
from typing import ClassVar

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ripplerec.data.dataset import Dataset
from ripplerec.data.simulated import Shop, simulated_shop
from ripplerec.io.reading import read
from ripplerec.models.model import Model
from ripplerec.recommender.fitting import fit
from ripplerec.recommender.loading import load
from ripplerec.recommender.recommender import Recommender
from ripplerec.state.manager import SnapshotManager

USERS = ["C001", "C002", "C003", "C050", "C120"]


@cache
def shop() -> Shop:
    return simulated_shop(n_customers=150, seed=1)


@cache
def shop_data() -> Dataset:
    return read(shop().sales, items=shop().products, users=shop().customers)


def bought(user: str) -> list[str]:
    """Straight from the sales table, so that it does not depend on the code under test."""
    sales = shop().sales.filter(pl.col("Quantity") > 0, CustomerID=user)
    return sorted(set(sales["StockCode"]))


def assert_same_lists(left: pl.DataFrame, right: pl.DataFrame) -> None:
    assert_frame_equal(left, right, rel_tol=1e-4, abs_tol=1e-6)


class Fitted:
    model: ClassVar[Model]
    personal: ClassVar[bool] = True  # False for a model that ignores the history

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls) -> Recommender:
        """Shared by the tests, which must not change it."""
        return fit(shop_data(), cls.model)

    @pytest.fixture
    def folder(self, fitted: Recommender, tmp_path: Path) -> Path:
        Recommender(SnapshotManager(fitted.manager.snapshot)).save(tmp_path / "shop.model")
        return tmp_path / "shop.model"

    @pytest.fixture
    def live(self, folder: Path) -> Recommender:
        return load(folder, live=True)
