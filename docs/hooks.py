"""MkDocs hooks: fill the reference pages from the source, and render GitHub's Markdown alike."""

import html
import inspect
import json
import re
from collections import defaultdict

from latex2mathml.converter import convert
from typer.main import get_command

import ripplerec as rr
from ripplerec import cli
from ripplerec.models.registry import MODELS, model_class

# Sections of the API reference. A public name that is not here is placed by `_section_of`.
API_SECTIONS = {
    "Reading and writing": ["read", "Dataset", "write"],
    "Fitting and recommending": ["fit", "load", "Recommender"],
    "Saved models": ["copy", "rollback", "logged_events"],
    "Evaluating": ["evaluate", "tune", "split", "time_folds", "read_split", "write_split"],
    "Models": [],
    "Writing a model": ["Model", "Scorer", "Query", "Run", "Span", "setting", "register"],
    "Results and other names": [],
    "Errors and warnings": [],
}
# These groups of flags are the same for several commands, so they are listed once.
SHARED_PANELS = ["Side files", "Databases", "Reading", "Splitting"]


def on_page_markdown(markdown, **_):
    for marker, write in {"api": api, "commands": commands, "models": models}.items():
        if f"<!-- {marker} -->" in markdown:
            markdown = markdown.replace(f"<!-- {marker} -->", "\n\n".join(write()))
    return markdown


def on_page_content(content, **_):
    # Browsers draw MathML themselves, so formulas need no script.
    content = re.sub(r'(?s)<(div|span) class="arithmatex">\\.(.*?)\\.</\1>', _mathml, content)
    # GitHub needs a bar escaped in a table's code, and Python-Markdown would show the backslash.
    return re.sub(r"<td.*</td>", lambda cell: cell[0].replace("\\|", "|"), content)


def _mathml(match):
    return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")


def api():
    sections = {title: list(names) for title, names in API_SECTIONS.items()}
    for name in rr.__all__:
        if not any(name in names for names in sections.values()):
            sections[_section_of(getattr(rr, name))].append(name)
    for title, names in sections.items():
        yield f"## {title}"
        if title == "Models":
            yield "[Models and settings](models.md) lists the keywords that each of these takes."
        for name in names:
            options = json.dumps(_options_for(getattr(rr, name)))
            yield f"::: {getattr(rr, name).__module__}.{name}\n    options: {options}"


def _options_for(public):
    if public is rr.Recommender:  # Users get one from `fit` or `load`, and never build it.
        hidden = ["!^_", "!^manager$"]
        return {"inherited_members": True, "merge_init_into_class": False, "filters": hidden}
    if public is rr.Evaluation:  # Its tables are those of its base class.
        return {"inherited_members": True}
    if public in map(model_class, MODELS):  # Users pass it to `fit`, and call none of its methods.
        return {"members": False}
    return {}


def _section_of(public):
    if inspect.isclass(public) and issubclass(public, rr.Model):
        return "Models"
    if inspect.isclass(public) and issubclass(public, Exception):
        return "Errors and warnings"
    return "Results and other names"


def commands():
    parsers, shared = get_command(cli.build_app()).commands, defaultdict(dict)
    for group, names in cli.COMMANDS.items():
        yield f"## {group}"
        for name in names:
            own, panels = [], {}
            for parameter in parsers[name].params:
                if (panel := parameter.rich_help_panel) in SHARED_PANELS:
                    panels[panel] = f"[{panel.lower()}](#{panel.lower().replace(' ', '-')})"
                    shared[panel][parameter.name] = _flag_row(parameter)
                elif not parameter.hidden:
                    own.append(_flag_row(parameter))
            arguments = [p.metavar for p in parsers[name].params if p.param_type_name == "argument"]
            yield f"### {name}"
            yield inspect.cleandoc(parsers[name].help)
            yield f"```text\nripplerec {' '.join([name, *arguments])} [OPTIONS]\n```"
            yield _table(["Argument or option", "Meaning"], own)
            if panels:
                yield f"It also takes the shared options for {', '.join(panels.values())}."
    yield "## Shared options"
    for panel, rows in shared.items():
        yield f"### {panel}"
        yield _table(["Option", "Meaning"], rows.values())


def _flag_row(parameter):
    flags = parameter.opts if parameter.param_type_name == "option" else []
    usage = " ".join([", ".join(flags), parameter.metavar or ""]).strip()
    meaning = parameter.help or ""
    if flags and parameter.required:
        meaning += " Required."
    elif parameter.default is not None and parameter.default is not False:
        meaning += f" Default: `{parameter.default}`."
    if parameter.envvar:
        meaning += f" Or set `{parameter.envvar}`."
    return f"`{usage}`", meaning


def models():
    for name in MODELS:
        model = model_class(name)
        yield f"## {name}"
        yield f"[`rr.{model.__name__}`][{model.__module__}.{model.__name__}]. {model.summary()}"
        if model.needs_torch:
            yield "It needs the `torch` [extra](../install.md#extras)."
        if model.presets:
            yield f"Presets: {', '.join(f'`{preset}`' for preset in model.presets)}."
        rows = [
            (f"`{key}`", f"`{json.dumps(field.default)}`", field.description)
            for key, field in model.model_fields.items()
        ]
        yield _table(["Setting", "Default", "Meaning"], rows) if rows else "It has no settings."


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)
