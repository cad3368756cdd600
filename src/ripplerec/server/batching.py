"""Requests that arrive together, and ask for the same kind of thing, share one call to the model.

No request is delayed to fill a batch, and no answer is cached.
"""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ripplerec.recommender.recommender import Recommender
from ripplerec.server.service import QueueLimit, Service
from ripplerec.state.snapshot import Fit

MAX_BATCH = 32
MAX_TIMED = 1_000  # kinds of request
LOOP_SECONDS = 0.005  # the most that a batch should hold the event loop for
UNTIMED = 2 * LOOP_SECONDS  # A job counts as slow until it has shown otherwise.


class Job(NamedTuple):
    """`work(recommender, options, requests)` gives an answer for each request."""

    work: Callable[[Recommender, Any, list[Any]], list[Any]]
    options: Hashable


class Batch(NamedTuple):
    requests: list[Any]
    answers: asyncio.Task[list[Any]]


class Batcher:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._open: dict[Job, Batch] = {}
        # Batches fill while they wait for a turn. With two, lists go on while one loads a model.
        self._turns = asyncio.Semaphore(2)
        self._queue = QueueLimit()
        self._seconds: WeakKeyDictionary[Fit, dict[Job, float]] = WeakKeyDictionary()  # a request

    async def answer(self, job: Job, request: Any) -> Any:
        with self._queue:
            batch = self._open.get(job)
            if batch is None or len(batch.requests) == MAX_BATCH:
                requests: list[Any] = []
                batch = Batch(requests, asyncio.create_task(self._run(job, requests)))
                self._open[job] = batch
            place = len(batch.requests)
            batch.requests.append(request)
            return (await batch.answers)[place]

    async def _run(self, job: Job, requests: list[Any]) -> list[Any]:
        async with self._turns:
            # Closed before the log is looked at, so that each request sees all that came before it.
            if (batch := self._open.get(job)) and batch.requests is requests:
                del self._open[job]
            recommender = self._service.recommender
            seconds = self._timings(recommender).get(job, UNTIMED)
            if len(requests) * seconds < LOOP_SECONDS and recommender.manager.is_current():
                return self._timed(recommender, job, requests)  # A thread is slower to wake.
            return await self._service.read(self._timed, job, requests)

    def _timings(self, recommender: Recommender) -> dict[Job, float]:
        timings = self._seconds.setdefault(recommender.manager.snapshot.fit, {})
        if len(timings) > MAX_TIMED:
            timings.clear()
        return timings

    def _timed(self, recommender: Recommender, job: Job, requests: list[Any]) -> list[Any]:
        timings, start = self._timings(recommender), time.thread_time()
        answers = job.work(recommender, job.options, requests)
        spent = min((time.thread_time() - start) / len(requests), UNTIMED)  # It compiles only once.
        usual = timings.get(job, UNTIMED)
        timings[job] = usual + (spent - usual) / 8
        return answers
