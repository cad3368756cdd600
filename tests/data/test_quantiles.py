import numpy as np
import polars as pl
import pytest

from ripplerec.data.dataset import Dataset
from ripplerec.data.quantiles import users_between
from ripplerec.errors import InputError

# User u likes u + 1 items.
USERS, ITEMS = np.tril_indices(11)
DATA = Dataset.of_log(pl.DataFrame({"user": USERS, "item": ITEMS, "feedback": 3}))


@pytest.mark.parametrize("band", [(0.5, 0.8), (0.8, 0.5)])
def test_only_users_in_the_band_keep_their_events(band):
    kept = users_between(DATA.with_events(DATA.events, DATA.events), *band)
    assert kept.histories.likes.rows.lengths.tolist() == [0, 0, 0, 0, 0, 6, 7, 8, 9, 0, 0]
    assert set(kept.valid.user) == {5, 6, 7, 8}


def test_a_percentage_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        users_between(DATA, 85, 90)
