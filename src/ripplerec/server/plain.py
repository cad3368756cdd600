"""A shortcut for the commonest request: a user's or a session's list with no filter.

FastAPI's routing costs more than a spreading list does, so these requests are answered ahead of
it, exactly as the route would. Those that arrive together share one call to the model. None
waits for company, and no list is kept for later.
"""

import asyncio
import re
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from starlette.types import ASGIApp, Receive, Scope, Send

from ripplerec.data.anonymous import PREFIX
from ripplerec.data.vocabulary import key_of
from ripplerec.errors import RipplerecError
from ripplerec.recommender.recommender import Recommender
from ripplerec.server.reads import recommend_for_session, recommend_for_user
from ripplerec.server.replies import Refusal, reply
from ripplerec.server.schemas import ListQuery, parse_query
from ripplerec.server.service import Queue, Service
from ripplerec.state.snapshot import Fit

PATH = re.compile(r"/(users|sessions)/(.+)/recommendations")
ROUTES = {  # for the metrics
    "users": SimpleNamespace(name=recommend_for_user.__name__),
    "sessions": SimpleNamespace(name=recommend_for_session.__name__),
}
PLAIN_K = 100
MAX_BATCH = 32
LOOP_SECONDS = 0.005  # the most that a batch should hold the event loop for
UNTIMED = 2 * LOOP_SECONDS  # A fit counts as slow until it has shown otherwise.

Records = list[dict[str, Any]]


class Kind(NamedTuple):
    k: int
    repeats: bool


class Batch(NamedTuple):
    users: list[str]
    lists: asyncio.Task[list[Records]]


class Shortcut:
    """Leaves every other request to the routes, and any that goes wrong too."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.lists = app, PlainLists(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope.get("method") == "GET" and (path := PATH.fullmatch(scope["path"])):
            with suppress(Refusal, RipplerecError, OSError):
                asked = parse_query(ListQuery, scope["query_string"])
                if asked.model_fields_set.issubset(Kind._fields) and asked.k <= PLAIN_K:
                    user = path[2] if path[1] == "users" else self.lists.session_user(path[2])
                    items = await self.lists.of(user, Kind(asked.k, asked.repeats))
                    answer, scope["route"] = reply({"items": items}), ROUTES[path[1]]
        await answer(scope, receive, send)


class PlainLists:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._open: dict[Kind, Batch] = {}
        # Batches fill while they wait for a turn. With two, lists go on while one loads a model.
        self._turns = asyncio.Semaphore(2)
        self._queue = Queue()
        self._seconds_a_list: WeakKeyDictionary[Fit, float] = WeakKeyDictionary()

    def session_user(self, session: str) -> str:
        options = self._service.recommender.manager.snapshot.data.options
        return PREFIX + options.key("session", key_of(session))

    async def of(self, user: str, kind: Kind) -> Records:
        with self._queue:
            batch = self._open.get(kind)
            if batch is None or len(batch.users) == MAX_BATCH:
                users: list[str] = []
                batch = Batch(users, asyncio.create_task(self._answer(users, kind)))
                self._open[kind] = batch
            place = len(batch.users)
            batch.users.append(user)
            return (await batch.lists)[place]

    async def _answer(self, users: list[str], kind: Kind) -> list[Records]:
        async with self._turns:
            # Closed before the log is looked at, so that each request sees all that came before it.
            if (batch := self._open.get(kind)) and batch.users is users:
                del self._open[kind]
            recommender = self._service.recommender
            seconds = self._seconds_a_list.get(recommender.manager.snapshot.fit, UNTIMED)
            if len(users) * seconds < LOOP_SECONDS and recommender.manager.is_current():
                return self._timed(recommender, users, kind)  # A thread would take longer to wake.
            return await self._service.read(self._timed, users, kind)

    def _timed(self, recommender: Recommender, users: list[str], kind: Kind) -> list[Records]:
        fit, start = recommender.manager.snapshot.fit, time.thread_time()
        lists = recommender.records(users, kind.k, repeats=kind.repeats)
        spent = min((time.thread_time() - start) / len(users), UNTIMED)  # Compiling happens once.
        usual = self._seconds_a_list.get(fit, UNTIMED)
        self._seconds_a_list[fit] = usual + (spent - usual) / 8
        return lists
