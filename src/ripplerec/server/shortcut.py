"""A shortcut for the commonest requests: a user's or a session's list, a shelf and a page.

FastAPI's routing costs more than a spreading list does, so these are answered ahead of it, in
batches, exactly as their routes would.
"""

import re
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace

from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ripplerec.errors import RipplerecError
from ripplerec.recommender.batches import user_records
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.shelves import unit_of
from ripplerec.recommender.tables import Records
from ripplerec.server import storefront
from ripplerec.server.batching import Batcher, Job
from ripplerec.server.reads import PERSONAL, recommend_for_session, recommend_for_user
from ripplerec.server.replies import HttpError, Json, reply
from ripplerec.server.schemas import ID_FILTERS, ListQuery, ShelfRequest, parse_query
from ripplerec.server.service import Service

LIST_PATH = re.compile(r"/(users|sessions)/(.+)/recommendations")
PAGE_PATH = re.compile(r"/(shelves|pages)/([^/]+)")
ROUTES = {  # for the metrics
    "users": SimpleNamespace(name=recommend_for_user.__name__),
    "sessions": SimpleNamespace(name=recommend_for_session.__name__),
    "shelves": SimpleNamespace(name=storefront.shelf.__name__),
    "pages": SimpleNamespace(name=storefront.page.__name__),
}
# Larger requests may take long, so they must not share a batch or hold the event loop.
SHORTCUT_K = 100
SHORTCUT_BYTES = 1_024

Person = tuple[str | None, str | None]  # a user, or a session


class Shortcut:
    """Leaves every other request to the routes, and any that goes wrong too."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service, self.batcher = app, service, Batcher(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, answer = scope.get("method"), None
        with suppress(HttpError, RipplerecError, OSError, ValidationError):
            if method == "GET" and (path := LIST_PATH.fullmatch(scope["path"])):
                answer = await self._list(scope, path[1], path[2])
            elif method == "POST" and (path := PAGE_PATH.fullmatch(scope["path"])):
                receive = _starting_with(first := await receive(), receive)
                answer = await self._page(scope, path[1], path[2], first)
        if answer is None or path is None:
            return await self.app(scope, receive, send)
        scope["route"] = ROUTES[path[1]]
        return await reply(answer)(scope, receive, send)

    async def _list(self, scope: Scope, kind: str, name: str) -> Json | None:
        params = parse_query(ListQuery, query := scope["query_string"])
        names_items = not params.model_fields_set.isdisjoint(ID_FILTERS)  # They may be unknown.
        if names_items or params.k > SHORTCUT_K or len(query) > SHORTCUT_BYTES:
            return None
        person = (name, None) if kind == "users" else (None, name)
        items = await self.batcher.answer(Job(_lists, query), person)
        return {"items": items, "request_id": self.service.log(scope, items, PERSONAL, *person)}

    async def _page(self, scope: Scope, kind: str, name: str, message: Message) -> Json | None:
        body = message.get("body", b"")
        is_json = (b"content-type", b"application/json") in scope["headers"]
        if not is_json or message.get("more_body") or len(body) > SHORTCUT_BYTES:
            return None
        params, asked = ShelfRequest.model_validate_json(body), storefront.Asked(kind, name)
        rules = self.service.snapshot.interactions.rules  # New ones may be slow, so are timed anew.
        made = await self.batcher.answer(Job(self._pages, (asked, rules)), params)
        return storefront.served(self.service, scope, asked, params, made)

    def _pages(
        self,
        recommender: Recommender,
        job: tuple[storefront.Asked, str],
        requests: list[ShelfRequest],
    ) -> list[storefront.Made]:
        return storefront.pages(recommender, job[0], requests, self.service.impressions)


def _lists(recommender: Recommender, query: bytes, people: list[Person]) -> list[Records]:
    snapshot, (options, explain) = recommender.manager.snapshot, _options(query)
    if options.explore:
        options = options._replace(click_counts=recommender.manager.click_counts)
    recipients = Recipients.by_key(snapshot, [unit_of(snapshot, *person) for person in people])
    return user_records(snapshot, recipients, options, explain)


@lru_cache(256)
def _options(query: bytes) -> tuple[ListOptions, bool]:
    params = parse_query(ListQuery, query)
    return ListOptions.of(params.model_dump(exclude_unset=True)), params.explain


def _starting_with(first: Message, receive: Receive) -> Receive:
    """Puts back the message that was read, for a route to read too."""
    waiting = [first]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again
