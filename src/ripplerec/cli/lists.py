"""The commands that ask a saved model for something."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.filters import PANEL, takes_filters
from ripplerec.cli.options import Count, ModelPath, Output, Repeats, Threads, key_values
from ripplerec.cli.output import emit, tell
from ripplerec.errors import InputError
from ripplerec.io.urls import located

Texts = list[str] | None


def _flag(name: str, metavar: str, help: str, panel: str | None = PANEL) -> object:
    return Option(name, metavar=metavar, help=help, rich_help_panel=panel)


def only_one(flag: str, values: Texts, advice: str = "") -> str | None:
    """Typer would keep the last of a repeated flag, and say nothing."""
    if values and len(values) > 1:
        raise InputError(f"Give {flag} once. {advice}".strip())
    return values[0] if values else None


def _one(sessions: Texts) -> str | None:
    return only_one("--session", sessions, "For several, repeat --user session:ID.")


def named_users(ids: Texts, file: str | None) -> list[str] | None:
    """Those of --user and --users, or None for everyone."""
    from ripplerec.recommender.ids import keys_of

    return keys_of(ids, "user") + keys_of(located(file), "user") if ids or file else None


User = Annotated[Texts, _flag("--user", "ID", "A user. Repeatable.", None)]
UsersFile = Annotated[str | None, _flag("--users", "FILE", "A file of users.", None)]
Explain = Annotated[bool, Option("--explain", help="Add a reason to each row.")]
History = Annotated[
    Texts,
    _flag(
        "--history",
        "ID",
        "An item that someone has chosen, oldest first, or a --user's basket. Repeatable.",
        None,
    ),
]
Session = Annotated[Texts, _flag("--session", "ID", "A session whose events the model has.", None)]
Dislikes = Annotated[
    Texts, _flag("--dislike", "ID", "An item that they dislike. Repeatable.", None)
]
Attributes = Annotated[
    Texts, _flag("--attribute", "NAME=VALUE", "An attribute of a new user. Repeatable.", None)
]
ExcludePairs = Annotated[
    str | None,
    _flag("--exclude-pairs", "FILE", "User and item pairs to leave out, such as those sent."),
]
BasketWeight = Annotated[
    float, _flag("--basket-weight", "X", "0 to 1: how much --history counts beside a user's own.")
]


@takes_filters()
def recommend(
    model: ModelPath,
    filters: dict[str, Any],
    user: User = None,
    users: UsersFile = None,
    session: Session = None,
    history: History = None,
    histories: Annotated[
        str | None,
        _flag(
            "--histories",
            "FILE",
            "Many visitors' events, laid out like the log. Never stored.",
            None,
        ),
    ] = None,
    dislike: Dislikes = None,
    attribute: Attributes = None,
    k: Count = 10,
    output: Output = None,
    explain: Explain = False,
    repeats: Repeats = False,
    exclude_pairs: ExcludePairs = None,
    basket_weight: BasketWeight = 1,
    threads: Threads = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Ray cluster. -o is then a folder.")
    ] = None,
) -> None:
    """List the best items for some users, for a session, for bare histories, or for everyone."""
    from ripplerec.errors import listed
    from ripplerec.kernels.threads import using_threads

    named = named_users(user, users)
    request: dict[str, Any] = {
        "users": named,
        "k": k,
        "history": history or None,
        "dislikes": dislike or None,
        "attributes": key_values("--attribute", attribute) or None,
        "exclude_pairs": exclude_pairs,
        "explain": explain,
        "repeats": repeats,
        "basket_weight": basket_weight,
        **filters,
    }
    if ray is not None:
        if session is not None or histories is not None:
            raise InputError("--ray lists for users, so it takes no --session or --histories.")
        if output is None:
            raise InputError("--ray needs -o FOLDER, for the Parquet parts.")
        rows = rr.recommend_on_ray(model, output, ray, threads=threads, **request)
        tell(f"Wrote {rows:,} rows to {output}.")
        return
    recommender = rr.load(model)
    interactions = recommender.manager.snapshot.interactions
    known = interactions.data.users
    if strangers := [key for key in named or () if known.find(interactions.user_id(key)) < 0]:
        tell(f"Unknown users get the list for a stranger: {listed(strangers)}.")
    with using_threads(threads):
        emit(recommender.batches(session=_one(session), histories=histories, **request), output)


@takes_filters()
def similar(
    model: ModelPath,
    filters: dict[str, Any],
    item: Annotated[str | None, Argument(metavar="[ITEM]", help="Default: every item.")] = None,
    by: Annotated[
        str, Option(metavar="auto|users|basket|attributes|model", help="What makes items alike.")
    ] = "auto",
    k: Count = 10,
    output: Output = None,
    threads: Threads = None,
) -> None:
    """List the items most like one item, or like each: "also bought"."""
    from ripplerec.kernels.threads import using_threads

    request: dict[str, Any] = {"by": by, **filters}
    with using_threads(threads):
        emit(rr.load(model).similar_batches(item, k, **request), output)


def audience(
    model: ModelPath,
    item: Annotated[str, Argument(metavar="ITEM")],
    k: Count = 10,
    output: Output = None,
    repeats: Repeats = False,
    exclude_pairs: ExcludePairs = None,
    threads: Threads = None,
) -> None:
    """Rank users for one item, for a campaign."""
    users = rr.load(model).audience(
        item, k, repeats=repeats, exclude_pairs=exclude_pairs, threads=threads
    )
    emit([users], output)


def score(
    model: ModelPath,
    pairs: Annotated[str, Argument(metavar="PAIRS", help="A table of user and item.")],
    output: Output = None,
    repeats: Repeats = False,
    threads: Threads = None,
) -> None:
    """Score each pair of a file, in order."""
    emit([rr.load(model).score(pairs, repeats=repeats, threads=threads)], output)


@takes_filters(but=["columns"])
def explain(
    model: ModelPath,
    filters: dict[str, Any],
    item: Annotated[str, Option(metavar="ID", help="The item to explain.")],
    user: Annotated[str | None, Option(metavar="ID", help="The user that it is for.")] = None,
    session: Session = None,
    history: History = None,
    dislike: Dislikes = None,
    attribute: Attributes = None,
    repeats: Repeats = False,
    basket_weight: BasketWeight = 1,
    as_json: Annotated[bool, Option("--json", help="Print every part and path as JSON.")] = False,
) -> None:
    """Say why an item scores as it does for someone, in a list with these options."""
    from ripplerec.io.writing import printable

    if user is None and session is None and not history and not attribute:
        raise InputError("Say whom to explain it for, with --user, --session or --history.")
    request: dict[str, Any] = {
        "session": _one(session),
        "history": history,
        "dislikes": dislike,
        "attributes": key_values("--attribute", attribute) or None,
        "repeats": repeats,
        "basket_weight": basket_weight,
        **filters,
    }
    found = rr.load(model).explain(user, item, **request)
    print(json.dumps(found.to_dict()) if as_json else "\n".join(map(printable, found.lines())))
