"""The routes that tell how the server and its model are."""

import time
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ripplerec.recommender.recommender import Recommender
from ripplerec.server import responses
from ripplerec.server.replies import HEADERS, reply
from ripplerec.server.service import service_of
from ripplerec.state.manager import SnapshotManager

router = APIRouter(tags=["Status"])


@router.get("/health", response_model=responses.Health, openapi_extra={"security": []})
async def health(request: Request) -> Response:
    """The model's generation and age. It needs no token, and never waits for other work.

    It answers 200 even while the database is down or read-only, since the server still gives lists.
    """
    manager = service_of(request).recommender.manager
    fit, fault = manager.snapshot.fit, database_fault(manager)
    facts = {
        "status": "degraded" if fault else "stale" if manager.problem else "ok",
        "model": fit.model.name,
        "generation": manager.origin and manager.origin.generation,
        "age_seconds": round(time.time() - fit.started, 1),
    }
    if manager.is_remote:
        facts["database"] = "down" if manager.outage else "read-only" if fault else "up"
    return reply(facts)


@router.get("/info", response_model=dict[str, Any])
async def info(request: Request) -> Response:
    """All that `ripplerec info` shows, the items' attributes, and why /health is not ok."""
    return reply(await service_of(request).read(_info))


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Requests over all workers, and the model's state, for Prometheus."""
    return Response(request.app.state.metrics.text(), 200, HEADERS, CONTENT_TYPE_PLAIN_0_0_4)


def database_fault(manager: SnapshotManager) -> str | None:
    """Why writes would fail, as the background refresh last found."""
    return manager.outage or (manager.origin.store.refusal if manager.origin else None)


def _info(recommender: Recommender) -> dict[str, Any]:
    table = recommender.manager.snapshot.data.item_attributes
    return recommender.info() | {
        "item_attributes": [] if table is None else table.columns,
        "problem": database_fault(recommender.manager) or recommender.manager.problem,
    }
