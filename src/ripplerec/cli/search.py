"""The command that searches a saved model's items."""

from typing import Annotated, Any

from typer import Argument, Option

import ripplerec as rr
from ripplerec.cli.filters import takes_filters
from ripplerec.cli.lists import History
from ripplerec.cli.options import Count, ModelPath, Output
from ripplerec.cli.output import emit, tell
from ripplerec.recommender.options import FILTERS, SEARCH_FILTERS


@takes_filters(but=FILTERS.keys() - SEARCH_FILTERS)
def search(
    model: ModelPath,
    filters: dict[str, Any],
    text: Annotated[str, Argument(metavar="TEXT", help="Words, a name or an id, in quotes.")],
    user: Annotated[str | None, Option(metavar="ID", help="Rank with this user's taste.")] = None,
    session: Annotated[str | None, Option(metavar="ID", help="Rank with this session's.")] = None,
    history: History = None,
    k: Count = 10,
    offset: Annotated[int, Option(metavar="N", help="Skip this many results first.")] = 0,
    output: Output = None,
) -> None:
    """Find items by their words and meaning, and rank them with someone's taste."""
    request: dict[str, Any] = {"session": session, "history": history, "offset": offset, **filters}
    recommender = rr.load(model)
    found = recommender.search(text, user, k, **request)
    interactions = recommender.manager.snapshot.interactions
    if user is not None and interactions.data.users.find(interactions.user_id(user)) < 0:
        tell(f"The user {user!r} is unknown, so this is a stranger's search.")
    if found.is_empty():
        tell("No more items match." if offset else "No item matches.")
    emit([found], output)
