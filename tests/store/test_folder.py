"""A saved model is never lost, and a damaged or hostile one is refused."""

import errno
import json
import subprocess
import sys

import numpy as np
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.store import folder as folder_module
from ripplerec.store import serialization

LOG = simulated_log(60, 40, 600)


@pytest.fixture
def folder(tmp_path):
    rr.fit(LOG, "probs", onto=tmp_path / "m")
    return tmp_path / "m"


def edit_manifest(folder, edit):
    content = json.loads((folder / "manifest.json").read_text())
    edit(content)
    (folder / "manifest.json").write_text(json.dumps(content))


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("module", [serialization, folder_module])
def test_a_failed_save_leaves_things_as_they_were(folder, monkeypatch, failure, module):
    before, other = rr.load(folder).recommend(), rr.fit(LOG, "heats")

    def fail(path, write):
        path.write_bytes(b"half")
        raise failure

    with monkeypatch.context() as patch:
        patch.setattr(module, "write_durably", fail)
        for path in (folder, folder.with_name("new")):
            with pytest.raises(type(failure)):
                other.save(path)
    assert rr.load(folder).recommend().equals(before)
    assert not folder.with_name("new").exists()
    other.save(folder)
    assert rr.load(folder).model.name == "heats"
    assert len(list((folder / "generations").iterdir())) == 2


def test_a_process_killed_while_saving_leaves_the_old_model(folder):
    script = (
        "import os, sys, ripplerec as rr, ripplerec.store.serialization as trees\n"
        "trees.sync = lambda path: os._exit(9)\n"
        "rr.load(sys.argv[1], live=True).refit()"
    )
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 9
    assert rr.load(folder).info()["generation"] == 1
    assert rr.fit(LOG, "probs", onto=folder).info()["generation"] == 3


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_other_files_and_folders_are_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"format": 3, "name": "mine"}')
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(rr.InputError, match="not a ripplerec model"):
            rr.fit(LOG, "popular").save(path)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_damage_to_any_file_is_reported(folder, damage):
    for path in [folder / "manifest.json", *(folder / "generations" / "1").iterdir()]:
        whole = path.read_bytes()
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]) if damage == "flip" else whole[:9])
        if damage == "delete":
            path.unlink()
        with pytest.raises(rr.ModelFileError, match=r"damaged|no saved model"):
            rr.load(folder)
        path.write_bytes(whole)


def test_a_damaged_model_can_be_fitted_over_and_keeps_its_log(folder):
    rr.load(folder, live=True).update([{"user": 999, "item": 1}])
    (folder / "manifest.json").write_text("{")
    assert not rr.fit(LOG, "probs", onto=folder).recommend(999, k=1)["fallback"].item()


def test_a_newer_format_is_neither_read_nor_replaced(folder):
    edit_manifest(folder, lambda content: content.update(format=99))
    for action in (rr.load, rr.fit(LOG, "popular").save):
        with pytest.raises(rr.ModelFileError, match=r"format 99.*upgrade"):
            action(folder)


def test_loading_builds_only_registered_classes(folder):
    tree = json.dumps({"tag": "os:system", "fields": {"command": "true"}}).encode()
    (folder / "generations" / "1" / "tree.json").write_bytes(tree)
    forged = {"checksum": serialization.checksum(tree), "model": "this:s"}
    edit_manifest(folder, lambda content: content["generations"][0].update(forged))
    with pytest.raises(rr.ModelFileError, match="not registered"):
        rr.load(folder)
    assert "this" not in sys.modules


@pytest.mark.parametrize("name", ["generations/1/tree.json", "generations/1", "log.sqlite"])
def test_loading_follows_no_link_out_of_the_folder(folder, tmp_path, name):
    (folder / name).rename(tmp_path / "outside")
    (folder / name).symlink_to(tmp_path / "outside")
    with pytest.raises(rr.ModelFileError, match="damaged"):
        rr.load(folder)


def test_a_live_model_outlasts_a_broken_replacement(folder):
    live = rr.load(folder, live=True)
    rr.fit(LOG, "heats", onto=folder)
    (folder / "generations" / "2" / "tree.json").write_text("{}")
    with pytest.warns(rr.RipplerecWarning, match="Keeping the model in use"):
        live.refresh()
    assert live.model.name == "probs"
    assert live.update([{"user": 1, "item": 999}]).events == 1


def test_arrays_of_any_layout_come_back_equal_and_writable(tmp_path):
    table = np.arange(12.0).reshape(3, 4)
    arrays = [table, table.T, table[:, ::2], table > 4, np.empty((0, 3), np.int32), np.array(7)]
    loaded = serialization.read_tree(
        tmp_path / "t", serialization.write_tree(arrays, tmp_path / "t"), "popular"
    )
    for before, after in zip(arrays, loaded, strict=True):
        np.testing.assert_array_equal(after, before, strict=True)
        assert after.flags.writeable
