"""The route of a shop's search box."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from ripplerec.recommender.options import SEARCH_FILTERS, ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.search.pages import MAX_CHARACTERS, search_page
from ripplerec.server import responses, schemas
from ripplerec.server.handlers import Keywords
from ripplerec.server.replies import Json, reply
from ripplerec.server.schemas import in_url, parse_query
from ripplerec.server.service import service_of
from ripplerec.state.served import Slot

SEARCH = Slot("/search")

router = APIRouter(tags=["Read"])
_AS_LIST = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


_Filters: Any = create_model(
    "SearchFilters",
    __base__=schemas.Strict,
    **{name: schemas.filter_field(name) for name in SEARCH_FILTERS},
)


class Search(_Filters):  # type: ignore[misc]
    q: str = Field("", max_length=MAX_CHARACTERS, description="What was typed. Blank finds all.")
    k: schemas.K = 10
    offset: schemas.Offset = 0
    user: schemas.Name | None = Field(None, description="Whose taste ranks the matches.")
    session: schemas.Name | None = Field(None, description="A session whose events were posted.")
    history: Annotated[list[schemas.Name], _AS_LIST] = Field(
        [], description="Items that they have chosen, oldest first."
    )


class Match(BaseModel):
    """An item that was found, with any attributes that `columns` asked for."""

    model_config = ConfigDict(extra="allow")

    rank: int
    item: responses.Id
    score: float
    match: Literal["exact", "words", "some words", "meaning"]
    name: str | None = None


class SearchResults(BaseModel):
    items: list[Match]
    total: int = Field(description="On all pages.")
    request_id: str | None = Field(None, description="For the events that follow from it.")
    unknown: list[responses.Id] = []


@router.get("/search", response_model=SearchResults, openapi_extra=in_url(Search))
async def search(request: Request) -> Response:
    """Items by words and meaning, ranked with someone's taste. An exact name or id comes first."""
    params = parse_query(Search, request.scope["query_string"])
    service = service_of(request)
    answer = await service.read(_results, params)
    served = service.log(request.scope, answer["items"], SEARCH, params.user, params.session)
    return reply(answer | {"request_id": served})


def _results(recommender: Recommender, params: Search) -> Json:
    snapshot, keywords = recommender.manager.snapshot, Keywords(recommender)
    options = ListOptions.of(keywords.of_filters(schemas.Filters.model_construct(**dict(params))))
    history = keywords.known(params.history)
    person = Recipients.of(snapshot, params.user, history, session=params.session)
    page = search_page(snapshot, params.q, options, params.offset, person)
    answer = {"items": page.table(snapshot, options).to_dicts(), "total": page.total}
    return keywords.with_unknown_items(answer)
