"""The commands that run a storefront."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.filters import attribute_names, takes_filters
from ripplerec.cli.lists import (
    Attributes,
    Dislikes,
    ExcludePairs,
    Explain,
    History,
    Session,
    Texts,
    User,
    UsersFile,
    named_users,
    only_one,
)
from ripplerec.cli.options import Count, ModelPath, Output, key_values
from ripplerec.cli.output import emit, tell
from ripplerec.errors import counted
from ripplerec.recommender.options import FILTERS


def configure(
    model: ModelPath,
    rules: Annotated[
        Path | None, Argument(metavar="[RULES.toml]", help="Default: print the stored rules.")
    ] = None,
) -> None:
    """Store shelves, pages and experiments in a model. A running server takes them up at once."""
    from ripplerec.recommender.rules_file import rules_of

    if rules is None:
        if not (text := rr.load(model).rules):
            tell("This model has no rules.")
        sys.stdout.buffer.write(text.encode())  # TOML is UTF-8, whatever the locale.
        return
    (recommender := rr.load(model, live=True)).configure(rules)
    stored = rules_of(recommender.manager.snapshot)
    shelves = counted(len(stored.shelves), "shelf").replace("shelfs", "shelves")
    pages, experiments = len(stored.pages), len(stored.experiments)
    tell(f"Stored {shelves}, {counted(pages, 'page')} and {counted(experiments, 'experiment')}.")


def page(
    model: ModelPath,
    name: Annotated[str, Argument(metavar="NAME", help="A page of the rules, or one shelf.")],
    user: Annotated[Texts, Option(metavar="ID", help="The user that it is for.")] = None,
    session: Session = None,
    history: History = None,
    dislike: Dislikes = None,
    attribute: Attributes = None,
    item: Annotated[Texts, Option(metavar="ID", help="The item on show.")] = None,
    exclude: Annotated[
        Texts, Option(metavar="ID", help="An item to leave out. Repeatable.")
    ] = None,
    columns: Annotated[
        Texts, Option("--with", metavar="ATTRIBUTE", help="Item attributes to add to the output.")
    ] = None,
    variant: Annotated[
        Texts, Option(metavar="EXPERIMENT=VARIANT", help="Show this variant. Repeatable.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help=FILTERS["seed"].help)] = None,
    explain: Explain = False,
    output: Output = None,
) -> None:
    """List the shelves of a page for one person, with no item twice. Nothing is logged."""
    table = rr.load(model).page(
        name,
        only_one("--user", user),
        session=only_one("--session", session),
        history=history,
        dislikes=dislike,
        attributes=key_values("--attribute", attribute) or None,
        item=only_one("--item", item),
        exclude=exclude,
        columns=attribute_names("--with", columns or []),
        explain=explain,
        variants=key_values("--variant", variant),
        seed=seed,
    )
    emit([table], output)


@takes_filters()
def trending(
    model: ModelPath,
    filters: dict[str, Any],
    k: Count = 10,
    explain: Explain = False,
    output: Output = None,
) -> None:
    """List the items that are rising most against their own usual rate."""
    emit([rr.load(model).trending(k, explain=explain, **filters)], output)


@takes_filters()
def again(
    model: ModelPath,
    filters: dict[str, Any],
    user: User = None,
    users: UsersFile = None,
    k: Count = 10,
    explain: Explain = False,
    exclude_pairs: ExcludePairs = None,
    output: Output = None,
) -> None:
    """List the items that some users, or everyone, are due to buy again."""
    request = {"exclude_pairs": exclude_pairs, "explain": explain, **filters}
    emit([rr.load(model).again(named_users(user, users), k, **request)], output)
