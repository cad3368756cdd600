"""A shortcut for the commonest request: a user's or a session's list with no filter.

FastAPI's routing costs more than a spreading list does, so these requests are answered ahead of
it, exactly as the route would. Those that arrive together share one call to the model. No
request is delayed to fill a batch, and no list is cached.
"""

import asyncio
import re
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from starlette.types import ASGIApp, Receive, Scope, Send

from ripplerec.data.anonymous import SESSION_PREFIX
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import RipplerecError
from ripplerec.recommender.recommender import Recommender
from ripplerec.server.reads import PERSONAL, recommend_for_session, recommend_for_user
from ripplerec.server.replies import HttpError, reply
from ripplerec.server.schemas import ListQuery, parse_query
from ripplerec.server.service import QueueLimit, Service
from ripplerec.state.snapshot import Fit

PATH = re.compile(r"/(users|sessions)/(.+)/recommendations")
ROUTES = {  # for the metrics
    "users": SimpleNamespace(name=recommend_for_user.__name__),
    "sessions": SimpleNamespace(name=recommend_for_session.__name__),
}
SHORTCUT_K = 100
MAX_BATCH = 32
LOOP_SECONDS = 0.005  # the most that a batch should hold the event loop for
UNTIMED = 2 * LOOP_SECONDS  # A fit counts as slow until it has shown otherwise.

Records = list[dict[str, Any]]


class BatchKey(NamedTuple):
    k: int
    repeats: bool


class Batch(NamedTuple):
    users: list[str]
    lists: asyncio.Task[list[Records]]


class Shortcut:
    """Leaves every other request to the routes, and any that goes wrong too."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service, self.lists = app, service, ListBatcher(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope.get("method") == "GET" and (path := PATH.fullmatch(scope["path"])):
            with suppress(HttpError, RipplerecError, OSError):
                params = parse_query(ListQuery, scope["query_string"])
                if params.model_fields_set.issubset(BatchKey._fields) and params.k <= SHORTCUT_K:
                    user = path[2] if path[1] == "users" else self.lists.session_user(path[2])
                    items = await self.lists.of(user, BatchKey(params.k, params.repeats))
                    person = (path[2], None) if path[1] == "users" else (None, path[2])
                    request_id = self.service.log(scope, items, PERSONAL, *person)
                    answer = reply({"items": items, "request_id": request_id})
                    scope["route"] = ROUTES[path[1]]
        await answer(scope, receive, send)


class ListBatcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._open: dict[BatchKey, Batch] = {}
        # Batches fill while they wait for a turn. With two, lists go on while one loads a model.
        self._turns = asyncio.Semaphore(2)
        self._queue = QueueLimit()
        self._seconds_per_list: WeakKeyDictionary[Fit, float] = WeakKeyDictionary()

    def session_user(self, session: str) -> str:
        options = self._service.recommender.manager.snapshot.data.options
        return SESSION_PREFIX + options.key("session", key_of(session))

    async def of(self, user: str, key: BatchKey) -> Records:
        with self._queue:
            batch = self._open.get(key)
            if batch is None or len(batch.users) == MAX_BATCH:
                users: list[str] = []
                batch = Batch(users, asyncio.create_task(self._answer(users, key)))
                self._open[key] = batch
            place = len(batch.users)
            batch.users.append(user)
            return (await batch.lists)[place]

    async def _answer(self, users: list[str], key: BatchKey) -> list[Records]:
        async with self._turns:
            # Closed before the log is looked at, so that each request sees all that came before it.
            if (batch := self._open.get(key)) and batch.users is users:
                del self._open[key]
            recommender = self._service.recommender
            seconds = self._seconds_per_list.get(recommender.manager.snapshot.fit, UNTIMED)
            if len(users) * seconds < LOOP_SECONDS and recommender.manager.is_current():
                return self._timed(recommender, users, key)  # A thread would take longer to wake.
            return await self._service.read(self._timed, users, key)

    def _timed(self, recommender: Recommender, users: list[str], key: BatchKey) -> list[Records]:
        fit, start = recommender.manager.snapshot.fit, time.thread_time()
        lists = recommender.records(users, key.k, repeats=key.repeats)
        spent = min((time.thread_time() - start) / len(users), UNTIMED)  # Compiling happens once.
        usual = self._seconds_per_list.get(fit, UNTIMED)
        self._seconds_per_list[fit] = usual + (spent - usual) / 8
        return lists
