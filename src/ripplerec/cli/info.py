"""The commands that describe a saved model, and the models on offer."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.options import ModelPath
from ripplerec.cli.output import show_table


def info(
    model: ModelPath, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False
) -> None:
    """Show what a model was fitted on, and how much has arrived since."""
    from ripplerec.io.writing import printable
    from ripplerec.store.opening import open_store

    facts = rr.load(model).info()
    facts["size_mib"] = round(open_store(model).size() / 2**20, 1)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    notes = facts.pop("notes")
    shown = [
        f"{key.replace('_', ' '):16} {text}"
        for key, value in facts.items()
        if (text := _text(value))
    ]
    print("\n".join(map(printable, [*shown, "", *notes])).rstrip())


def models(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show this model's settings.")
    ] = None,
) -> None:
    """List the models, or one model's settings."""
    import polars as pl

    from ripplerec.models.registry import MODELS, model_class

    if name is None:
        about = [model_class(known).summary() for known in MODELS]
        show_table(pl.DataFrame({"model": list(MODELS), "about": about}))
        return
    model = model_class(name)
    rows = [
        (key, json.dumps(field.default), field.description)
        for key, field in model.model_fields.items()
    ]
    if model.presets:
        rows.append(("preset", "null", f"Start from: {', '.join(model.presets)}."))
    table = pl.DataFrame(
        rows, dict.fromkeys(["setting", "default", "about"], pl.String), orient="row"
    )
    show_table(table, model.summary())


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case dict():
            return ", ".join(
                f"{key} {_text(part)}" for key, part in value.items() if part is not None
            )
        case list() | tuple():
            return ", ".join(map(_text, value))
        case float():
            return f"{value:.4g}"
        case int() if not isinstance(value, bool):
            return f"{value:,}"
    return str(value)
