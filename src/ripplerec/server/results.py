"""The route that tells what the served lists sold."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from ripplerec.server.replies import reply
from ripplerec.server.schemas import Strict, in_url, parse_query
from ripplerec.server.service import service_of
from ripplerec.store.served import KEPT_DAYS

router = APIRouter(tags=["Results"])


class ResultsQuery(Strict):
    window_days: float = Field(
        7, ge=0, le=KEPT_DAYS, description="How long a list gets credit without a request_id."
    )


class ResultsRow(BaseModel):
    shelf: str = Field(description="A shelf's name, or the route of a plain list.")
    experiment: str | None
    variant: str | None
    users: int
    lists: int
    clicks: int
    purchases: int = Field(description="Those credited to these lists.")
    revenue: float
    lift: float | None = Field(description="In purchases per user. 0.1 is 10% over the control.")
    low: float | None
    high: float | None
    purchases_per_user: float | None = Field(description="All of them, credited or not.")
    verdict: str | None


class ExperimentVerdict(BaseModel):
    name: str
    shelf: str
    control: str
    verdict: str
    warnings: list[str]


class Results(BaseModel):
    rows: list[ResultsRow]
    experiments: list[ExperimentVerdict]
    start: str | None
    end: str | None
    lost: int = Field(description="Lists that were served, and could not be logged.")
    notes: list[str]
    window_days: float
    simulated: bool


@router.get("/results", response_model=Results, openapi_extra=in_url(ResultsQuery))
async def results(request: Request) -> Response:
    """Lists, clicks, purchases and revenue for each shelf and variant, and each one's lift."""
    from ripplerec.experiments.results import results_of

    params = parse_query(ResultsQuery, request.scope["query_string"])
    service = service_of(request)

    def work() -> dict[str, Any]:
        service.lists.flush()
        service.recommender.refresh()
        return results_of(service.snapshot, service.lists.store, params.window_days).to_dict()

    return reply(await service.analyst.run(work))
