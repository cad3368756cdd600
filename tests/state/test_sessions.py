"""Sessions and steps in a model that is kept up to date."""

import polars as pl
import pytest

import ripplerec as rr

T = 1_740_000_000
CHAINS = [(f"u{u}", f"i{(u + at) % 12}", at) for u in range(24) for at in range(3)]
STEPS = pl.DataFrame(CHAINS, ["user", "item", "step"], orient="row")
LOG = STEPS.select("user", "item", session="s-" + pl.col("user"), time=T + 60 * pl.col("step"))


def live(tmp_path, log=LOG, **options):
    rr.fit(rr.read(log, **options), "probs", onto=tmp_path / "m")
    return rr.load(tmp_path / "m", live=True)


def post(model, *items, **fields):
    return model.update([fields | {"item": item} for item in items], fresh=True)


def steps_of(model, user):
    """A user's items, in a sorted list for each step."""
    data, steps = model.data, {}
    events = data.events.take(data.events.user == data.users.find(user))
    for time, item in sorted(zip(events.time, data.items.ids[events.item], strict=True)):
        steps.setdefault(time, []).append(item)
    return [*steps.values()]


def listed(model, *users, **request):
    return model.recommend(*users, **request)["item"].to_list()


@pytest.mark.parametrize("log", [LOG, STEPS], ids=["times", "steps"])
def test_a_session_keeps_its_order_and_follows_its_users_history(tmp_path, log):
    model = live(tmp_path, log)
    post(model, "i7", "i5", session="x")
    post(model, "i6", session="x")
    assert listed(model, session="x") == listed(model, history=["i7", "i5", "i6"])
    assert model.info()["users"] == 25
    before_the_log_knows = listed(model, "u0", session="x")

    model.update([{"user": "u0", "session": "x"}], fresh=True)
    assert listed(model, "u0") == listed(model, session="x") == before_the_log_knows
    post(model, "i9", session="x")
    wanted = [[item] for item in ("i0", "i1", "i2", "i7", "i5", "i6", "i9")]
    counts = model.items["users"]
    for _ in range(2):
        assert steps_of(model, "u0") == wanted and model.info()["users"] == 24
        model.refit(force=True)
    assert model.items["users"].equals(counts)
    assert rr.logged_events(tmp_path / "m")["user"].to_list() == ["u0"] * 4


def test_a_shared_computer_gives_each_user_their_own_events(tmp_path):
    model = live(tmp_path)
    users = enumerate([None, "a", None, "b", None, "a", None], 1)
    rows = [{"user": u, "item": f"i{n}", "session": "x", "time": T + 900 * n} for n, u in users]
    for row in rows:
        model.update([row], fresh=True)
    reopened = rr.load(tmp_path / "m")
    tonight = rr.fit(LOG.to_dicts() + rows, "probs", onto=tmp_path / "m")
    for opened in (model, reopened, tonight):
        assert steps_of(opened, "a") == [["i1"], ["i2"], ["i3"], ["i6"], ["i7"]]
        assert steps_of(opened, "b") == [["i4"], ["i5"]]


@pytest.mark.parametrize("has_users", [True, False])
def test_forgetting_a_user_erases_their_sessions_for_good(tmp_path, has_users):
    visit = pl.DataFrame({"item": ["i3", "i4"], "session": "secret-visit", "time": [T, T + 5]})
    export = pl.concat([LOG if has_users else LOG.drop("user"), visit], how="diagonal_relaxed")
    model = live(tmp_path, export)
    post(model, "i5", session="secret-visit")
    post(model, "i6", session="secret-visit", user="secret-user")
    model.refit(force=True)
    assert model.forget("secret-user") == 1
    assert post(model, "i7", session="secret-visit").forgotten == 1
    for _ in range(2):
        info = rr.load(tmp_path / "m").info()
        assert (info["events"], info["users"], info["forgotten_users"]) == (len(LOG), 24, 1)
        for file in filter(lambda path: path.is_file(), (tmp_path / "m").rglob("*")):
            assert b"secret" not in file.read_bytes()
            if file.suffix == ".parquet":
                assert "secret" not in str(pl.read_parquet(file).rows())
        rr.fit(export, "probs", onto=tmp_path / "m", force=True)


def test_a_session_is_no_order(tmp_path):
    model = live(tmp_path)
    again = {"session": "s-u0", "item": "i0", "time": T + 4000}
    assert model.update([again], fresh=True).events == 1
    assert model.update([again | {"time": T + 9000}]).events == 1
    rr.fit(LOG, "probs", onto=tmp_path / "m")
    assert steps_of(rr.load(tmp_path / "m"), "u0") == [["i0"], ["i1"], ["i2"], ["i0"], ["i0"]]


def test_a_row_with_no_item_may_sign_a_session_in():
    rows = [("x", None, "a"), ("x", "ann", None), ("y", None, "b")]
    data = rr.read(pl.DataFrame(rows, ["session", "user", "item"], orient="row"))
    assert data.users.ids.to_list() == ["ann", "session:y"]


def test_posted_steps_count_once_and_are_never_dates(tmp_path):
    model = live(tmp_path, STEPS)
    post(model, "i0", "i8", user="u0", time="2025-01-01")
    model.update([{"user": "u0", "item": item} for item in ("i9", "i10")])
    assert steps_of(model, "u0")[3:] == [["i0"], ["i8"], ["i10", "i9"]]
    assert model.info()["latest_event"] is None
    assert model.items["days_since_last_event"].count() == 0
    logged = rr.logged_events(tmp_path / "m")
    assert "time" not in logged and logged["sequence"].to_list() == [3, 4, 5, 5]
    assert model.update(logged).events == 0

    tonight = pl.DataFrame({"user": "u0", "item": ["i0", "i8"], "step": [3, 3]})
    for export in (STEPS, pl.concat([STEPS, tonight], how="vertical_relaxed")):
        assert rr.fit(export, "probs", onto=tmp_path / "m").info()["events"] == len(STEPS) + 4


@pytest.mark.parametrize("flag", ["session_col", "user_col"])
def test_a_log_of_sessions_alone_goes_on_under_their_own_ids(tmp_path, flag):
    model = live(
        tmp_path, LOG.drop("user").rename({"session": "session_id"}), **{flag: "session_id"}
    )
    post(model, "i7", session="s-u0")
    assert steps_of(model, "s-u0") == [["i0"], ["i1"], ["i2"], ["i7"]]
    assert listed(model, session="s-u0") == listed(model, "s-u0")
    assert model.update(rr.logged_events(tmp_path / "m")).duplicates == 1
    model.forget("s-u0")
    assert rr.logged_events(tmp_path / "m").is_empty()


VISIT = [{"session": "secret-visit", "item": f"i{n}", "time": T + 900 * n} for n in (1, 2, 3)]
ANN, BOB = ({"session": "secret-visit", "user": user} for user in ("ann", "bob"))
SHARED = [VISIT[0], ANN, VISIT[1], BOB, VISIT[2]]


def nightly(tmp_path, rows, is_saved_later=False):
    export = pl.concat([LOG, pl.DataFrame(rows)], how="diagonal_relaxed") if rows else LOG
    if is_saved_later:
        rr.fit(export, "probs").save(tmp_path / "m", force=True)
    else:
        rr.fit(export, "probs", onto=tmp_path / "m", force=True)
    return rr.load(tmp_path / "m", live=True)


def is_on_disk(tmp_path, text):
    files = [path for path in (tmp_path / "m").rglob("*") if path.is_file()]
    tables = [pl.read_parquet(file) for file in files if file.suffix == ".parquet"]
    return any(text.encode() in f.read_bytes() for f in files) or any(
        text in str(table.rows()) for table in tables
    )


@pytest.mark.parametrize("is_saved_later", [False, True])
@pytest.mark.parametrize("rows", [VISIT, SHARED, [VISIT[0] | ANN, *VISIT[1:]]])
def test_a_shared_session_counts_once_however_it_is_exported(tmp_path, rows, is_saved_later):
    model = live(tmp_path)
    for row in SHARED:
        model.update([row], fresh=True)
    assert model.update(VISIT).events == 0
    model = nightly(tmp_path, rows, is_saved_later)
    assert (steps_of(model, "ann"), steps_of(model, "bob")) == ([["i1"], ["i2"]], [["i3"]])
    model.forget("ann")
    model = nightly(tmp_path, rows, is_saved_later)
    assert steps_of(model, "bob") == [["i3"]] and model.info()["events"] == len(LOG) + 1


@pytest.mark.parametrize("route", ["post", "post an item", "fit", "save", "rollback"])
def test_a_forgotten_users_other_session_goes_too(tmp_path, route):
    model = live(tmp_path)
    model.update(VISIT, fresh=True)
    named = [row | ANN for row in VISIT]
    if route == "rollback":
        nightly(tmp_path, named)
        rr.rollback(tmp_path / "m")
    model.forget("ann")
    if route.startswith("post"):
        done = model.update([ANN if route == "post" else named[0]], fresh=True)
        assert (done.forgotten, done.sign_ins) == (1, 0)
    elif route != "rollback":
        nightly(tmp_path, named, route == "save")
    assert rr.load(tmp_path / "m").info()["events"] == len(LOG)
    assert not is_on_disk(tmp_path, "secret")
    assert post(nightly(tmp_path, VISIT), "i5", session="secret-visit").forgotten == 1
    assert rr.load(tmp_path / "m").info()["events"] == len(LOG)


def test_a_sign_in_is_reported_and_a_misspelt_item_is_not_one(tmp_path):
    model = live(tmp_path)
    done = model.update([ANN | {"time": T}], fresh=True)
    assert (done.sign_ins, done.set_aside) == (1, 0) and "1 sign-in" in str(done)
    assert model.update([ANN], fresh=True).sign_ins == 0
    for others in ([], VISIT):
        with pytest.raises(rr.InputError, match="itme"):
            model.update([*others, BOB | {"itme": "i1"}], fresh=True)


def test_a_split_by_session_tests_each_session_of_a_returning_user():
    visits = [("ann", f"v{v}", f"i{n}", T + 9000 * v + n) for v in range(10) for n in range(3)]
    log = pl.DataFrame(visits, ["user", "trip", "item", "time"], orient="row")
    split = rr.split(rr.read(log, session_col="trip"), "session")
    assert sorted(split.all_users.ids[split.users]) == ["v8#1", "v8#2", "v9#1", "v9#2"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"session": ["s-u0", "s-u1"]}, "one id"),
        ({"session": " "}, "empty"),
        ({"histories": [["i1", "i2"]]}, "by id"),
        ({"histories": [{"item": "i1"}]}, "no user column.*'session'"),
        ({"histories": [{"user": "a", "item": "i1", "step": "x"}]}, "'x'.*numeric 'step'"),
    ],
)
def test_a_request_that_would_be_misread_is_refused_without_flags(asked, cause):
    with pytest.raises(rr.InputError, match=cause) as refusal:
        rr.fit(STEPS, "probs").recommend(**asked)
    assert "--" not in str(refusal.value)


def test_forgetting_a_bare_session_says_how_to_erase_it(tmp_path):
    model = live(tmp_path)
    post(model, "i1", session="x")
    for session, advice in (("x", "forget 'session:x'"), ("s-u0", "forget its user")):
        with pytest.warns(rr.RipplerecWarning, match=advice):
            assert model.forget(session) == 0
    assert model.forget("session:x") == 1 and model.info()["events"] == len(LOG)
