"""Counts and times requests, for Prometheus and the access log."""

import os
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ripplerec.server.replies import logger
from ripplerec.server.status import database_fault
from ripplerec.state.manager import SnapshotManager

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self, manager: SnapshotManager) -> None:
        self._registry = own = CollectorRegistry()
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # Each worker counts into a file there.
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)
        self._registry.register(_ModelGauges(manager))
        self._requests = Counter(
            "ripplerec_requests", "Requests answered.", ["route", "status"], registry=own
        )
        self._seconds = Histogram(
            "ripplerec_request_seconds", "Time to answer.", ["route"], registry=own, buckets=BUCKETS
        )
        self._lists = Counter(
            "ripplerec_served_lists", "Lists logged, or lost.", ["outcome"], registry=own
        )
        for outcome in ("logged", "lost"):  # An alert needs the series to be there from the start.
            self._lists.labels(outcome)
        self._labelled = cache(self._label)

    def observe(self, route: str, status: int, seconds: float) -> None:
        requests, times = self._labelled(route, status)
        requests.inc()
        times.observe(seconds)

    def count_lists(self, outcome: str, lists: int) -> None:
        self._lists.labels(outcome).inc(lists)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def _label(self, route: str, status: int) -> tuple[Counter, Histogram]:
        return self._requests.labels(route, status), self._seconds.labels(route)


class Metered:
    """Knows a request only by its route's name, so no id or token reaches a metric or a log."""

    def __init__(self, app: ASGIApp, metrics: Metrics, access_log: bool) -> None:
        self.app, self.metrics, self.access_log = app, metrics, access_log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), 500

        def noting_status(message: Message) -> Any:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            return await self.app(scope, receive, noting_status)
        finally:
            seconds = time.perf_counter() - start
            route = getattr(scope.get("route"), "name", "none")
            self.metrics.observe(route, status, seconds)
            if self.access_log:
                logger.info("%s %s %d %.1f ms", scope["method"], route, status, 1000 * seconds)


class _ModelGauges(Collector):
    def __init__(self, manager: SnapshotManager) -> None:
        self._manager = manager

    def collect(self) -> Iterator[GaugeMetricFamily]:
        snapshot, origin = self._manager.snapshot, self._manager.origin
        fit, n_events = snapshot.fit, snapshot.interactions.n_events
        for name, meaning, value in [
            ("generation", "The generation in use.", (origin and origin.generation) or 0),
            ("age_seconds", "Time since the fit.", time.time() - fit.started),
            ("stale", "1 if a newer generation failed to load.", bool(self._manager.problem)),
            ("degraded", "1 if the database takes no writes.", bool(database_fault(self._manager))),
            ("users", "Users, with new ones.", snapshot.data.n_users),
            ("items", "Items, with new ones.", snapshot.data.n_items),
            ("events", "Events, with logged ones.", n_events - snapshot.interactions.n_returns),
            ("events_since_fit", "Events logged since the fit.", n_events - fit.n_events),
        ]:
            yield GaugeMetricFamily(f"ripplerec_model_{name}", meaning, float(value))
