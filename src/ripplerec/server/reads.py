"""The routes that change nothing."""

from fastapi import APIRouter, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from ripplerec.server import answers, asking, browsing, schemas
from ripplerec.server.replies import reply
from ripplerec.server.schemas import in_url, parse_query
from ripplerec.server.service import service_of


class AnyId(PathConvertor):
    regex = r"(?s:.+)"  # slashes and line breaks too


register_url_convertor("id", AnyId())
router = APIRouter(tags=["Read"])


@router.get(
    "/users/{user:id}/recommendations",
    response_model=answers.ItemList,
    openapi_extra=in_url(schemas.ListQuery, "user"),
)
async def recommend_for_user(request: Request) -> Response:
    """The best items for a user. An unknown user gets popular items, marked `fallback`."""
    asked = parse_query(schemas.ListQuery, request.scope["query_string"])
    person = schemas.Person.model_construct(user=request.path_params["user"])
    return reply(await service_of(request).read(asking.one_list, asked, person))


@router.get(
    "/sessions/{session:id}/recommendations",
    response_model=answers.ItemList,
    openapi_extra=in_url(schemas.ListQuery, "session"),
)
async def recommend_for_session(request: Request) -> Response:
    """The best items for a session, or for the user who has signed in during it."""
    asked = parse_query(schemas.ListQuery, request.scope["query_string"])
    person = schemas.Person.model_construct(session=request.path_params["session"])
    return reply(await service_of(request).read(asking.one_list, asked, person))


@router.post("/recommendations", response_model=answers.ItemList)
async def recommend(request: Request, asked: schemas.ListRequest) -> Response:
    """The best items for a user, a session, a history, or several of these. Nothing is logged."""
    return reply(await service_of(request).read(asking.one_list, asked, asked))


@router.post("/recommendations/batch", response_model=answers.Batch)
async def recommend_for_users(request: Request, asked: schemas.BatchRequest) -> Response:
    """A list for each of many users, in the order given."""
    return reply(await service_of(request).read(asking.many_lists, asked))


@router.get(
    "/items/{item:id}/similar",
    response_model=answers.ItemList,
    openapi_extra=in_url(schemas.SimilarQuery, "item"),
)
async def similar(request: Request) -> Response:
    """The items most like this one."""
    asked = parse_query(schemas.SimilarQuery, request.scope["query_string"])
    item = request.path_params["item"]
    return reply(await service_of(request).read(asking.similar_items, item, asked))


@router.post("/scores", response_model=answers.Scores)
async def score(request: Request, asked: schemas.ScoresRequest) -> Response:
    """A score for each pair, in order. An unknown id gets the cold-start score."""
    return reply(await service_of(request).read(asking.scores, asked))


@router.post("/explanations", response_model=answers.Explanation)
async def explain(request: Request, asked: schemas.ExplanationRequest) -> Response:
    """Why an item scores as it does for someone: its parts, and paths from their history."""
    return reply(await service_of(request).read(asking.explanation, asked))


@router.get("/items", response_model=answers.FoundItems, openapi_extra=in_url(schemas.SearchQuery))
async def search_items(request: Request) -> Response:
    """Items by name or id, the most popular first."""
    asked = parse_query(schemas.SearchQuery, request.scope["query_string"])
    return reply(await service_of(request).read(browsing.find_items, asked))


@router.get("/users", response_model=answers.FoundUsers, openapi_extra=in_url(schemas.SearchQuery))
async def search_users(request: Request) -> Response:
    """Users by id."""
    asked = parse_query(schemas.SearchQuery, request.scope["query_string"])
    return reply(await service_of(request).read(browsing.find_users, asked))


@router.get(
    "/users/{user:id}/history",
    response_model=answers.FoundItems,
    openapi_extra=in_url(schemas.HistoryQuery, "user"),
)
async def history(request: Request) -> Response:
    """The items that a user likes, latest first."""
    asked = parse_query(schemas.HistoryQuery, request.scope["query_string"])
    user = request.path_params["user"]
    return reply(await service_of(request).read(browsing.history, user, asked.k))
