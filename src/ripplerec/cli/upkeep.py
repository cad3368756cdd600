"""The commands that change a saved model, or read its log."""

from typing import Annotated

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.options import QUERIES, Device, Force, ModelPath, Output, Threads
from ripplerec.cli.output import emit, tell
from ripplerec.cli.reading import Embed
from ripplerec.errors import InputError

Items = Annotated[list[str], Argument(metavar="ITEM...")]


def update(
    model: ModelPath,
    events: Annotated[str | None, Argument(metavar="[EVENTS]", help="New events.")] = None,
    items: Annotated[str | None, Option(metavar="FILE", help="New or changed items.")] = None,
    users: Annotated[str | None, Option(metavar="FILE", help="New or changed users.")] = None,
    orders: Annotated[str | None, Option(metavar="FILE", help="The events' orders.")] = None,
    query: Annotated[str | None, Option(metavar="SQL", help=QUERIES["query"])] = None,
    items_query: Annotated[str | None, Option(metavar="SQL", help=QUERIES["items_query"])] = None,
    users_query: Annotated[str | None, Option(metavar="SQL", help=QUERIES["users_query"])] = None,
) -> None:
    """Take in new events, users and items with no retraining. A second run changes nothing."""
    if not (events or items or users):
        raise InputError("Give a file of events, --items or --users.")
    done = rr.load(model, live=True).update(
        events,
        items=items,
        users=users,
        orders=orders,
        query=query,
        items_query=items_query,
        users_query=users_query,
    )
    tell(*done.summary, str(done))


def retire(model: ModelPath, items: Items) -> None:
    """Keep items out of every list, through later fits too."""
    rr.load(model, live=True).retire(items)
    tell(f"Retired {', '.join(items)}.")


def restore(model: ModelPath, items: Items) -> None:
    """Let retired items be listed again."""
    rr.load(model, live=True).restore(items)
    tell(f"Restored {', '.join(items)}.")


def forget(model: ModelPath, users: Annotated[list[str], Argument(metavar="USER...")]) -> None:
    """Erase users from the model, its log and its spare generation, and refuse them from now on."""
    known = rr.load(model, live=True).forget(users)
    tell(f"Forgot {len(set(users)):,}, of whom the model knew {known:,}.")


def refit(
    model: ModelPath,
    embed: Embed = None,
    force: Force = False,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Train again on all that the model holds, with its own settings."""
    recommender = rr.load(model, live=True)
    recommender.refit(embed=embed, threads=threads, device=device, force=force)
    tell(*recommender.run.notes, f"Refitted on {recommender.info()['events']:,} events.")


def rollback(model: ModelPath) -> None:
    """Go back to the generation before the last fit. A second run goes forward again."""
    rr.rollback(model)
    info = rr.load(model).info()
    tell(f"Now at generation {info['generation']}: {info['model']}, fitted {info['fitted_at']}.")


def copy(
    model: ModelPath,
    target: Annotated[str, Argument(metavar="COPY", help="A folder or a URL with no model yet.")],
) -> None:
    """Back a model up whole, or move it between stores, even while a server writes to it."""
    rr.copy(model, target)
    tell(f"Copied {model} to {target}.")


def export(model: ModelPath, output: Output = None) -> None:
    """Write the events that were logged by `update` or by the server."""
    emit([rr.logged_events(model)], output)
