import logging
import pickle
import traceback
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ripplerec as rr
from ripplerec.cli import run
from ripplerec.errors import get_logger, warn, without_passwords

URL = "nodb://shop:hunter2@localhost/sales"


@pytest.mark.parametrize(
    "text",
    [
        "Cannot read postgresql://shop:{}@db:5432/sales?model=a.",
        "No file 'redis://:{}@db'.",
        "/srv/mysql+pymysql:/me@corp:{}@db/sales",
        "postgresql://db/sales?user=shop&password={}&sslmode=require",
        "Cannot open 'host=db password={}'.",
        "Server=db;PWD={};Database=sales",
        "https://files/a.csv?X-Amz-Signature={}",
    ],
)
@pytest.mark.parametrize("password", ["hunter2", "p@ss/w:rd#1", "1234", "%40é"])
def test_only_the_password_is_hidden(text, password):
    assert without_passwords(text.format(password)) == text.format("***")


@given(st.text("ab1:/@#?'%", min_size=1))
def test_any_password_in_a_url_is_hidden(password):
    assert without_passwords(f"See db://me:{password}@host.") == "See db://me:***@host."


def test_a_password_may_hold_spaces():
    assert without_passwords("db://me:two words@host") == "db://me:***@host"
    assert without_passwords("password = 'two words' host=db") == "password = *** host=db"


@pytest.mark.parametrize(
    "text", ["Serving at http://127.0.0.1:8000/ for a@b.org", "db://me@host:1/a", "C:/a:b@c"]
)
def test_other_text_is_left_alone(text):
    assert without_passwords(text) == text


def test_errors_and_their_causes_show_none():
    with pytest.raises(rr.InputError) as caught:
        try:
            Path(URL).read_bytes()
        except OSError as error:
            raise rr.InputError(f"Cannot read {URL}.") from error
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert "shop:***@localhost" in str(pickle.loads(pickle.dumps(caught.value)))


def test_warnings_and_log_lines_show_none(caplog):
    with pytest.warns(rr.RipplerecWarning, match=r"shop:\*\*\*@"):
        warn(f"Skipped {URL}.")
    get_logger("ripplerec.test").log(logging.ERROR, "Lost %s", URL, exc_info=OSError(URL))
    assert caplog.text.count("shop:***@") == 2 and "hunter2" not in caplog.text


@pytest.mark.parametrize(
    "line",
    ["{}", "fit {} -o m", "info {}", "info m {}", "recommend m -k {}", "fit a.csv -o m --set {}"],
)
def test_no_command_shows_one(line, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(line.format(URL).split()) != 0
    shown = "".join(capsys.readouterr())
    assert "Error" in shown and "hunter2" not in shown
