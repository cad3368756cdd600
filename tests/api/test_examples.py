"""The examples in the public docstrings run, each in a fresh copy of the demo's folder."""

import doctest
import inspect
import shutil

import pytest

import ripplerec as rr
from ripplerec import cli
from ripplerec.models import registry


def docstrings():
    yield "ripplerec", rr.__doc__
    for name in rr.__all__:
        public = getattr(rr, name)
        yield name, public.__doc__
        if public in (rr.Recommender, rr.Evaluation):
            for method, function in inspect.getmembers(public, inspect.isfunction):
                yield f"{name}.{method}", function.__doc__


EXAMPLES = {name: text for name, text in docstrings() if ">>>" in (text or "")}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    assert cli.run(["demo", "-o", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(shop, tmp_path / "shop"))
    monkeypatch.setattr(registry, "MODELS", dict(registry.MODELS))
    names = {"rr": rr, "__name__": __name__}
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, None, 0)
    output = []
    failed, _ = doctest.DocTestRunner(verbose=False).run(example, out=output.append)
    assert not failed, "".join(output)
