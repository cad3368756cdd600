"""Public signatures are spelt out in full, so these tests keep them in step with their sources."""

import ast
import inspect
import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import pytest
from typer.main import get_command

import ripplerec as rr
from ripplerec import cli
from ripplerec.data.options import CHOICES, FLAGS
from ripplerec.io.reading.assembly import assemble
from ripplerec.recommender.options import ListOptions
from ripplerec.server import schemas

PUBLIC = {name: getattr(rr, name) for name in rr.__all__}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)} | {
    f"Recommender.{name}": method
    for name, method in inspect.getmembers(rr.Recommender, inspect.isfunction)
    if not name.startswith("_")
}
OPTIONS = set(ListOptions._fields) - {"click_counts"}  # which is no argument
MODELS = [each for each in PUBLIC.values() if getattr(each, "model_fields", None)]


def parameters(function, *but):
    found = inspect.signature(function).parameters
    return {name: each for name, each in found.items() if name not in ("self", *but)}


def documented(function):
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(function), re.S | re.M)
    lines = section[1].splitlines() if section else []
    return {name for line in lines if not line.startswith(" ") for name in line.split(", ")}


def test_type_checkers_see_the_names_that_are_imported_lazily():
    imports = ast.walk(ast.parse(Path(rr.__file__).read_text()))
    seen = {
        alias.asname: node.module
        for node in imports
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    assert seen == {name: f"ripplerec.{home}" for name, home in rr._HOMES.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_is_named_typed_and_documented(name):
    function = FUNCTIONS[name]
    for each in parameters(function).values():
        assert each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        assert each.annotation is not each.empty
        assert each.annotation is not Any or (name, each.name) == ("setting", "default")
    assert documented(function) == parameters(function).keys()
    if inspect.signature(function).return_annotation is not None:
        assert re.search(r"^(Returns|Yields)\n-", inspect.getdoc(function), re.M)


def test_each_public_name_has_an_example():
    lacking = [name for name, each in (PUBLIC | FUNCTIONS).items() if ">>>" not in each.__doc__]
    assert not lacking


@pytest.mark.parametrize("model", MODELS)
def test_a_model_shows_its_settings(model):
    assert parameters(model, "preset").keys() == model.model_fields.keys()
    assert documented(model) - {"preset"} == model.model_fields.keys()


def test_read_takes_every_read_option():
    taken = parameters(rr.read)
    assert taken.keys() == parameters(assemble, "options").keys() | FLAGS.keys()
    for name, choices in CHOICES.items():
        literal = get_args(taken[name].annotation)[0]
        assert get_origin(literal) is Literal and get_args(literal) == choices


@pytest.mark.parametrize(
    ("function", "lacks"),
    [
        (rr.Recommender.recommend, set()),
        (rr.Recommender.explain, set()),
        (rr.Recommender.similar, {"basket_weight"}),
        (rr.Recommender.trending, {"basket_weight", "repeats"}),
        (rr.Recommender.again, {"basket_weight", "repeats"}),
    ],
)
def test_lists_take_every_list_option_with_its_default(function, lacks):
    taken = parameters(function)
    assert OPTIONS - taken.keys() == lacks
    for name in OPTIONS - lacks:
        assert taken[name].default == ListOptions._field_defaults[name]


def test_the_ways_to_ask_for_one_kind_of_list_take_the_same_arguments():
    shop = rr.Recommender
    assert parameters(shop.batches) == parameters(shop.recommend, "threads")
    assert parameters(shop.similar_batches) == parameters(shop.similar, "threads")
    on_ray = parameters(rr.recommend_on_ray, "model", "output", "address")
    assert {name: each.default for name, each in on_ray.items()} == {
        name: each.default
        for name, each in parameters(shop.recommend, "session", "histories").items()
    }


def test_the_command_line_and_http_take_every_list_option():
    commands = get_command(cli.build_app()).commands
    assert {each.name for each in commands["recommend"].params} >= OPTIONS
    assert schemas.ListRequest.model_fields.keys() >= OPTIONS


def test_help_shows_the_public_types_by_name():
    assert "(self, items: Ids)" in str(inspect.signature(rr.Recommender.retire))
    shown = str(inspect.signature(rr.fit))
    assert "TableSource" in shown and "LazyFrame" not in shown
