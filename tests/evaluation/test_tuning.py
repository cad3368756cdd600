import itertools
import json
import signal
import subprocess
import sys

import pytest

import ripplerec as rr
from ripplerec.evaluation import tuning


def rows(events, users, items):
    named = events.take(events.user >= 0)
    return set(zip(users.ids[named.user], items.ids[named.item], named.time, strict=True))


def test_the_search_beats_the_defaults_and_keeps_what_was_given(store, spy):
    tuned = rr.tune(store, spy[0](noise=30.0), trials=2)
    assert tuned.model.noise == 30
    tuned = rr.tune(store, spy[0](colour="green"), trials=8)
    assert tuned.score > tuned.default_score
    assert (tuned.trials, tuned.model.colour, type(tuned.model.draws)) == (8, "green", int)
    assert rr.tune(store, spy[0](colour="green"), trials=8) == tuned


@pytest.mark.parametrize("method", ["time", "random", "user", "lgcnhs"])
def test_no_trial_sees_a_test_row(store, spy, method):
    split = rr.split(store, method)
    rr.tune(split, spy[0](), trials=1)
    inner = tuning.validation_split(split)
    fitted = rows(spy[1][0].events, spy[1][0].users, spy[1][0].items)
    judged = rows(inner.test, inner.all_users, inner.all_items)
    assert judged and not fitted & judged
    assert not (fitted | judged) & rows(split.test, split.all_users, split.all_items)


def test_a_search_resumes_only_on_the_same_question(store, spy, tmp_path):
    model, journal = spy[0](colour="red"), tmp_path / "trials"
    first = rr.tune(store, model, trials=3, journal=journal)
    second = rr.tune(store, model, trials=2, journal=journal)
    assert (second.trials, len(spy[1])) == (5, 5)
    assert second.score >= first.score
    assert rr.tune(store, model, trials=1, k=5, journal=journal).trials == 1


KILLED_WHILE_WRITING = """
import os, signal
from ripplerec.evaluation.journal import open_journal

def tear(_):  # Optuna syncs each line, with the lock held.
    os.truncate("runs/trials", os.path.getsize("runs/trials") - 9)
    os.kill(os.getpid(), signal.SIGKILL)

journal, os.fsync = open_journal("runs/trials"), tear
journal.create_new_trial(0)
"""


def test_a_search_resumes_after_a_kill(store, spy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    model = spy[0](colour="red")
    rr.tune(store, model, trials=2, journal="runs/trials")
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING]).returncode == -signal.SIGKILL
    )
    assert rr.tune(store, model, trials=2, journal="runs/trials").trials == 4
    assert rr.tune(store, model, trials=1, journal="runs/trials").trials == 5


def test_defaults_that_were_interrupted_are_tried_again(store, spy, tmp_path, monkeypatch):
    model, journal = spy[0](colour="red"), tmp_path / "trials"
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(tuning, "fit", lambda *_, **__: sys.exit())
        rr.tune(store, model, journal=journal)
    resumed = rr.tune(store, model, trials=1, journal=journal)
    assert (resumed.trials, resumed.default_score) == (1, resumed.score)


def test_no_trial_starts_that_would_overrun_the_budget(store, spy, monkeypatch):
    monkeypatch.setattr(tuning, "monotonic", itertools.count(step=10).__next__)
    assert rr.tune(store, spy[0](colour="red"), seconds=35).trials == 3


def test_failed_trials_are_skipped_unless_all_fail(store, spy):
    assert 0 < rr.tune(store, spy[0](), trials=10).trials < 10
    with pytest.raises(rr.InputError, match="Blue does not work"):
        rr.tune(store, spy[0](colour="blue"))


def test_labelled_rows_are_tuned_for_auc(clicks):
    tuned = rr.tune(clicks, "probs", trials=1)
    assert tuned.measure == "auc" and tuned.score > 0.8


def test_the_result_survives_its_file(store, tmp_path):
    tuned = rr.tune(store, rr.HybridS(mix=0.3), trials=2)
    tuned.save(path := tmp_path / "tuned.json")
    assert json.loads(path.read_text())["model"] == "hybrids"
    assert tuning.read_tuned(path) == tuned


def test_settings_are_never_tested_on_rows_that_tuned_them(tables, store):
    tuned = rr.tune(store, "probs", trials=1)
    for safe in (store, rr.time_folds(store, 2)):
        assert "probs" in rr.evaluate(safe, tuned, details=False).models
    for leaky in (rr.split(store, "random"), rr.split(store, share=0.5)):
        with pytest.raises(rr.InputError, match="tuned on rows that this split tests"):
            rr.evaluate(leaky, tuned)
    with pytest.warns(rr.RipplerecWarning, match="tuned on another log"):
        rr.evaluate(rr.read(tables.sales[:1500]), tuned, details=False)


def test_evaluate_can_give_each_model_a_budget(store, spy, monkeypatch):
    monkeypatch.setattr(tuning, "monotonic", itertools.count(step=10).__next__)
    model, fitted_on = spy
    result = rr.evaluate(store, model(colour="red"), tune_seconds=85, details=False)
    assert len(fitted_on) == 8 + 1
    assert result.outcomes["noisy"][0].model.noise != 20


def test_bad_requests_are_refused(store, tmp_path):
    with pytest.raises(rr.InputError, match="no setting left to tune"):
        rr.tune(store, "popular")
    with pytest.raises(rr.InputError, match="at least one trial"):
        rr.tune(store, "probs", seconds=0)
    (notes := tmp_path / "notes.txt").write_text("my notes")
    with pytest.raises(rr.InputError, match="Cannot keep the trials"):
        rr.tune(store, "probs", journal=notes)
    with pytest.raises(rr.InputError, match="Cannot read"):
        tuning.read_tuned(notes)
    assert notes.read_text() == "my notes"
