"""The routes that change nothing."""

from fastapi import APIRouter, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from ripplerec.server import browsing, handlers, responses, schemas
from ripplerec.server.replies import reply
from ripplerec.server.schemas import in_url, parse_query
from ripplerec.server.service import service_of
from ripplerec.state.served import Slot

PERSONAL, BATCH, SIMILAR = map(Slot, ["/recommendations", "/recommendations/batch", "/similar"])


class AnyId(PathConvertor):
    regex = r"(?s:.+)"  # slashes and line breaks too


register_url_convertor("id", AnyId())
router = APIRouter(tags=["Read"])


@router.get(
    "/users/{user:id}/recommendations",
    response_model=responses.ItemList,
    openapi_extra=in_url(schemas.ListQuery, "user"),
)
async def recommend_for_user(request: Request) -> Response:
    """The best items for a user. An unknown user gets popular items, marked `fallback`."""
    params = parse_query(schemas.ListQuery, request.scope["query_string"])
    person = schemas.Person.model_construct(user=request.path_params["user"])
    return await _one_list(request, params, person)


@router.get(
    "/sessions/{session:id}/recommendations",
    response_model=responses.ItemList,
    openapi_extra=in_url(schemas.ListQuery, "session"),
)
async def recommend_for_session(request: Request) -> Response:
    """The best items for a session, or for the user who has signed in during it."""
    params = parse_query(schemas.ListQuery, request.scope["query_string"])
    person = schemas.Person.model_construct(session=request.path_params["session"])
    return await _one_list(request, params, person)


@router.post("/recommendations", response_model=responses.ItemList)
async def recommend(request: Request, params: schemas.ListRequest) -> Response:
    """The best items for a user, a session, a history, or several of these. It adds no event."""
    return await _one_list(request, params, params)


@router.post("/recommendations/batch", response_model=responses.Batch)
async def recommend_for_users(request: Request, params: schemas.BatchRequest) -> Response:
    """A list for each of many users, in the order given."""
    service = service_of(request)
    answer = await service.read(handlers.many_lists, params)
    for each in answer["lists"]:
        each["request_id"] = service.log(request.scope, each["items"], BATCH, each["user"])
    return reply(answer)


@router.get(
    "/items/{item:id}/similar",
    response_model=responses.ItemList,
    openapi_extra=in_url(schemas.SimilarQuery, "item"),
)
async def similar(request: Request) -> Response:
    """The items most like this one."""
    params = parse_query(schemas.SimilarQuery, request.scope["query_string"])
    service = service_of(request)
    answer = await service.read(handlers.similar_items, request.path_params["item"], params)
    return reply(answer | {"request_id": service.log(request.scope, answer["items"], SIMILAR)})


@router.post("/scores", response_model=responses.Scores)
async def score(request: Request, params: schemas.ScoresRequest) -> Response:
    """A score for each pair, in order. An unknown id gets the cold-start score."""
    return reply(await service_of(request).read(handlers.scores, params))


@router.post("/explanations", response_model=responses.Explanation)
async def explain(request: Request, params: schemas.ExplanationRequest) -> Response:
    """Why an item scores as it does for someone: its parts, and paths from their history."""
    return reply(await service_of(request).read(handlers.explanation, params))


@router.get(
    "/items", response_model=responses.FoundItems, openapi_extra=in_url(schemas.SearchQuery)
)
async def search_items(request: Request) -> Response:
    """Items by words or id, with all their attributes. For shoppers, there is /search."""
    params = parse_query(schemas.SearchQuery, request.scope["query_string"])
    return reply(await service_of(request).read(browsing.find_items, params))


@router.get(
    "/users", response_model=responses.FoundUsers, openapi_extra=in_url(schemas.SearchQuery)
)
async def search_users(request: Request) -> Response:
    """Users by id."""
    params = parse_query(schemas.SearchQuery, request.scope["query_string"])
    return reply(await service_of(request).read(browsing.find_users, params))


@router.get(
    "/users/{user:id}/history",
    response_model=responses.History,
    openapi_extra=in_url(schemas.HistoryQuery, "user"),
)
async def history(request: Request) -> Response:
    """The items that a user likes, latest first."""
    params = parse_query(schemas.HistoryQuery, request.scope["query_string"])
    user = request.path_params["user"]
    return reply(await service_of(request).read(browsing.history, user, params))


async def _one_list(request: Request, params: schemas.ListQuery, who: schemas.Person) -> Response:
    service = service_of(request)
    answer = await service.read(handlers.one_list, params, who)
    request_id = service.log(request.scope, answer["items"], PERSONAL, who.user, who.session)
    return reply(answer | {"request_id": request_id})
