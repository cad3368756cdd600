"""Decides where each piece of work runs, so that nothing slow holds up the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar, cast

from fastapi import Request
from starlette.types import Scope

from ripplerec.data.types import Id
from ripplerec.progress import hidden
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.shelves import warm_up_shelves
from ripplerec.server.limits import MAX_WAITING
from ripplerec.server.logger import ListLogger
from ripplerec.server.replies import HttpError, logger
from ripplerec.state.manager import LiveSnapshotManager
from ripplerec.state.served import Slot
from ripplerec.state.snapshot import Fit, Snapshot

T = TypeVar("T")

READERS = 4
WATCH_SECONDS = 0.25
PREVIEW = b"ripplerec-preview", b"true"  # the header of a request that no shopper will see


class QueueLimit:
    """Counts the requests inside it, and turns away those past the limit."""

    def __init__(self) -> None:
        self._waiting = 0

    def __enter__(self) -> None:
        if self._waiting >= MAX_WAITING:
            raise HttpError(503, "The server is overloaded.", headers={"Retry-After": "1"})
        self._waiting += 1

    def __exit__(self, *_: object) -> None:
        self._waiting -= 1


class WorkerPool:
    """Threads behind a queue."""

    def __init__(self, name: str, threads: int) -> None:
        self._pool, self._queue = ThreadPoolExecutor(threads, name), QueueLimit()

    async def run(self, work: Callable[[], T]) -> T:
        with self._queue:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)


class Service:
    def __init__(self, recommender: Recommender, count_lists: Callable[[str, int], None]) -> None:
        self.recommender = recommender
        self.lists = ListLogger(cast(LiveSnapshotManager, recommender.manager), count_lists)
        self.impressions = self.lists.impressions
        self.analyst = WorkerPool("results", 1)  # so that slow sums take no reader from the lists
        self._readers, self._writer = WorkerPool("read", READERS), WorkerPool("write", 1)
        self._warm: tuple[Fit, str] | None = None  # with the rules
        self._fault: str | None = None  # the one last logged

    @property
    def snapshot(self) -> Snapshot:
        return self.recommender.manager.snapshot

    async def read(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run `work(recommender, *arguments)` on a thread, after catching up with the log."""

        def refreshed() -> T:
            if not self.recommender.manager.is_current():
                self.recommender.refresh()
            with hidden():
                return work(self.recommender, *arguments)

        return await self._readers.run(refreshed)

    async def write(self, work: Callable[[Recommender], T]) -> T:
        def unless_down() -> T:
            if self.recommender.manager.outage:  # Or each in the queue would wait for it in turn.
                raise HttpError.outage()
            return work(self.recommender)

        return await self._writer.run(unless_down)

    def is_preview(self, scope: Scope) -> bool:
        return PREVIEW in scope["headers"]

    def log(
        self,
        scope: Scope,
        items: Sequence[Mapping[str, Any]],
        slot: Slot,
        user: Id | None = None,
        session: Id | None = None,
    ) -> str | None:
        """Note a list that is about to be served, and return its request id. This never waits."""
        if self.is_preview(scope):
            return None
        explores = items and "propensity" in items[0]
        chances = [row["propensity"] for row in items] if explores else None
        return self.lists.buffer.add(slot, [row["item"] for row in items], user, session, chances)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep up with the store in the background. The last lists are written on the way out."""
        await self.prepare()  # before /health says that the server is ready
        await asyncio.to_thread(self.lists.start)
        tasks = [asyncio.create_task(loop()) for loop in (self.watch, self._follow)]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.to_thread(self.lists.stop)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            await self.prepare()

    async def prepare(self) -> None:
        """Load any new generation and warm it up, so that requests seldom have to."""
        try:
            await asyncio.to_thread(self.recommender.refresh)
            if (current := (self.snapshot.fit, self.snapshot.interactions.rules)) != self._warm:
                self._warm = current
                await asyncio.to_thread(self._warm_up)
            self._fault = None
        except Exception as error:  # The watch must outlast a fault, such as a full disk.
            if str(error) != self._fault:
                self._fault = str(error)
                logger.error("%s", error)

    async def _follow(self) -> None:
        """No request reads a database's log, so go on while `watch` loads or warms up a new fit."""
        while self.recommender.manager.is_remote:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(Exception):  # `watch` meets the same fault, and logs it.
                await asyncio.to_thread(self.recommender.refresh)

    def _warm_up(self) -> None:
        """Compile the kernels and build the lookups that lists need."""
        data = self.snapshot.data
        self.recommender.records([data.users.ids[0]])
        self.recommender.recommend(history=[data.items.ids[0]], explain=True, variety=0.5)
        warm_up_shelves(self.snapshot)


def service_of(request: Request) -> Service:
    return request.app.state.service
