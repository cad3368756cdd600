"""Times and event types that only their cells give away."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import ripplerec as rr

RNG = np.random.default_rng(0)
USERS, ITEMS = RNG.integers(20, size=300), RNG.integers(15, size=300)
SECONDS = 1_740_000_000 + 977 * np.arange(300)
WORDS = RNG.choice(["click", "purchase"], 300)
LOG = pl.DataFrame(
    {
        "user": USERS,
        "item": ITEMS,
        "born": [f"19{70 + user}-03-01" for user in USERS],
        "launch": [f"2020-01-{10 + item}" for item in ITEMS],
        "shelf": [("watch", "bag")[item % 2] for item in ITEMS],
        "seen": [datetime.fromtimestamp(second, UTC).isoformat() for second in SECONDS],
        "what": WORDS,
    }
)


@pytest.mark.parametrize("form", ["frame", "records", "csv", "parquet", "jsonl"])
def test_cells_give_the_time_and_the_type(tmp_path, form):
    source = {"frame": LOG, "records": LOG.to_dicts()}.get(form, tmp_path / f"log.{form}")
    if form not in ("frame", "records"):
        getattr(LOG, f"write_{form.replace('jsonl', 'ndjson')}")(source)
    data = rr.read(source)
    assert data.events.time.tolist() == SECONDS.tolist()
    assert ((data.events.weight < 1) == (WORDS == "click")).all()
    assert rr.fit(data, "popular").update(source).duplicates == len(LOG)


def test_what_describes_a_user_or_an_item_is_left_alone():
    data = rr.read(LOG.drop("seen", "what"))
    assert data.events.time is None and data.events.weight is None
    assert "-col" not in " ".join(data.summary)


def test_a_name_or_a_flag_comes_first():
    assert rr.read(LOG.with_columns(time=SECONDS + 1)).options.time_col == "time"
    assert rr.read(LOG, time_col="none").events.time is None


@pytest.mark.parametrize(
    ("log", "flag"),
    [
        (LOG.with_columns(sent=pl.col("seen").reverse()), "--time-col 'seen'"),
        (LOG.unique("user", maintain_order=True).drop("born", "launch"), "--time-col 'seen'"),
        (LOG.with_columns(what=np.append(WORDS[1:], "zap")), "--type-col 'what'"),
    ],
)
def test_the_summary_names_a_column_in_doubt(log, flag):
    data = rr.read(log)
    assert flag in " ".join(data.summary)
    assert getattr(data.options, f"{flag[2:6]}_col") is None
