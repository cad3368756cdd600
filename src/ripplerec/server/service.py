"""Decides where each piece of work runs, so that nothing slow holds up the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import Request

from ripplerec.progress import hidden
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.snapshot import Fit, Snapshot
from ripplerec.server.limits import MAX_WAITING
from ripplerec.server.replies import Refusal, logger

T = TypeVar("T")

READERS = 4
QUICK_SECONDS = 0.001
WATCH_SECONDS = 0.25


class Lane:
    """Threads with a bounded queue."""

    def __init__(self, name: str, threads: int) -> None:
        self._pool, self._waiting = ThreadPoolExecutor(threads, name), 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._waiting >= MAX_WAITING:
            raise Refusal(503, "The server is overloaded.", headers={"Retry-After": "1"})
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)
        finally:
            self._waiting -= 1


class Pace:
    """What one plain list costs with this fit. It counts as slow until it has shown otherwise."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.seconds = fit, 2 * QUICK_SECONDS

    def timing(self, work: Callable[[], T]) -> T:
        start = time.thread_time()  # Waiting for other threads is not the model's cost.
        result = work()
        spent = min(time.thread_time() - start, 10 * QUICK_SECONDS)  # Compiling happens once.
        self.seconds += (spent - self.seconds) / 16
        return result


class Service:
    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self._readers, self._writer = Lane("read", READERS), Lane("write", 1)
        self._pace = Pace(self.snapshot.fit)

    @property
    def snapshot(self) -> Snapshot:
        return self.recommender.keeper.snapshot

    async def read(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(recommender, *arguments)`, having seen all that any process has acknowledged."""

        def refreshed() -> T:
            self.recommender.refresh()
            with hidden():
                return work(self.recommender, *arguments)

        return await self._readers.run(refreshed)

    async def write(self, work: Callable[[Recommender], T]) -> T:
        return await self._writer.run(lambda: work(self.recommender))

    async def plain_list(self, user: str, k: int, repeats: bool) -> list[dict[str, Any]]:
        """A fast model answers on the event loop, in less time than a thread takes to wake."""
        pace, recommender = self._pace, self.recommender

        def work(_: Recommender) -> list[dict[str, Any]]:
            return pace.timing(lambda: recommender.records(user, k, repeats=repeats))

        is_quick = pace.seconds < QUICK_SECONDS and pace.fit is self.snapshot.fit
        if is_quick and recommender.keeper.is_current():
            return work(recommender)
        return await self.read(work)

    async def watch(self) -> None:
        """Load each new generation and warm it up, so that requests seldom have to."""
        warm, told = None, None
        while True:
            try:
                await asyncio.to_thread(self.recommender.refresh)
                if (fit := self.snapshot.fit) is not warm:
                    self._pace, warm = Pace(fit), fit
                    await asyncio.to_thread(self._warm_up)
                told = None
            except Exception as error:  # The watch must outlast a fault, such as a full disk.
                if str(error) != told:
                    logger.error("%s", told := str(error))
            await asyncio.sleep(WATCH_SECONDS)

    def _warm_up(self) -> None:
        """Compile the kernels and build the lookups that lists need."""
        data = self.snapshot.data
        self.recommender.records(data.users.ids[0], 10)
        self.recommender.recommend(history=[data.items.ids[0]], explain=True, variety=0.5)


def service_of(request: Request) -> Service:
    return request.app.state.service
