"""The command line. Each command imports what it needs only when it runs."""

import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ripplerec import __version__, invocation, process, progress
from ripplerec.cli.bars import on_stderr
from ripplerec.errors import RipplerecError, RipplerecWarning, hide_passwords, without_passwords

# For each panel of the help: its commands, and the module that holds each.
COMMANDS = {
    "Fit": {"demo": "demo", "fit": "fit", "info": "info", "models": "info"},
    "Recommend": dict.fromkeys(["recommend", "similar", "audience", "score", "explain"], "lists")
    | {"search": "search", "serve": "serve"},
    "Run a storefront": dict.fromkeys(["configure", "page", "trending", "again"], "storefront")
    | {"results": "results", "estimate": "estimate"},
    "Keep up to date": dict.fromkeys(
        ["update", "retire", "restore", "forget", "refit", "rollback", "copy", "export"], "upkeep"
    ),
    "Compare": {name: name for name in ["evaluate", "tune", "split", "reproduce"]},
}


@contextmanager
def _hiding_passwords() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        hide_passwords(error)
        raise


class _Commands(TyperGroup):
    """Hides passwords, since usage errors and tracebacks may quote a URL from the arguments."""

    @_hiding_passwords()
    def invoke(self, ctx: Any) -> Any:
        return super().invoke(ctx)


def build_app(wanted: str | None = None) -> typer.Typer:
    """The Typer app. To start sooner, it holds only the `wanted` command if that exists."""
    app = typer.Typer(
        cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    app.callback()(_ripplerec)
    is_known = any(wanted in commands for commands in COMMANDS.values())
    for panel, commands in COMMANDS.items():
        for name, module in commands.items():
            if name == wanted or not is_known:
                command = getattr(import_module(f"ripplerec.cli.{module}"), name)
                app.command(name, rich_help_panel=panel)(command)
    return app


def run(arguments: list[str]) -> int:
    """Run a command and return its exit code. A user's error gets no traceback."""
    with warnings.catch_warnings(), progress.shown(on_stderr), invocation.recording(arguments):
        warnings.simplefilter("always", RipplerecWarning)
        warnings.showwarning = lambda message, *_, **__: _complain(f"Warning: {message}")
        try:
            build_app(arguments[0] if arguments else None)(arguments, prog_name="ripplerec")
        except SystemExit as end:
            return int(end.code or 0)
        except RipplerecError as error:
            _complain(f"Error: {error}")
        except OSError as error:
            _complain(
                f"Error: {error.strerror or error}"
                + (f": {error.filename}" if error.filename else "")
            )
        except MemoryError:
            _complain("Error: Out of memory. Use a smaller input, or the model hybrids.")
    return 1


def main() -> None:
    process.tune()
    if {*sys.argv[1:2]} & {*COMMANDS["Recommend"], *COMMANDS["Run a storefront"], "update"}:
        process.load_numba_without_blas()
    code = run(sys.argv[1:])
    gc.freeze()  # Exit sooner, by skipping the last garbage collection.
    sys.exit(code)


def _complain(message: str) -> None:
    from ripplerec.cli.output import tell

    tell(without_passwords(message))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ripplerec {__version__}")
        raise typer.Exit


def _ripplerec(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Accurate, varied recommendations with reasons, from an interaction log."""
