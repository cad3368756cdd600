"""The routes of a storefront: shelves, pages and their rules, and the lists that need no model."""

from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Depends, Request, Response
from starlette.types import Scope

from ripplerec.recommender.batches import user_records
from ripplerec.recommender.catalogue import item_column
from ripplerec.recommender.options import ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.recommender import Recommender
from ripplerec.recommender.rules import Rules, unknown
from ripplerec.recommender.rules_file import rules_of, store_rules
from ripplerec.recommender.shelves import ShelfList, Visit, make_pages, unit_of
from ripplerec.server import reads, responses, schemas  # noqa: F401 (it declares `:id` for paths)
from ripplerec.server.handlers import Keywords
from ripplerec.server.replies import HttpError, Json, errors_of_field, reply
from ripplerec.server.schemas import ShelfRequest, in_url, parse_query
from ripplerec.server.service import Service, service_of
from ripplerec.server.writes import require_write_token
from ripplerec.state.impressions import Impressions
from ripplerec.state.served import Slot
from ripplerec.state.snapshot import Snapshot

router = APIRouter(tags=["Storefront"])
NOBODY = ShelfRequest.model_validate({})


class Asked(NamedTuple):
    kind: str  # "shelves" or "pages"
    name: str


class Made(NamedTuple):
    shelves: list[ShelfList]
    rest: Json  # what else the answer says


@router.post("/shelves/{name}", response_model=responses.Shelf)
async def shelf(request: Request, name: str, params: ShelfRequest | None = None) -> Response:
    """A shelf of the rules for one person, in the variant that they are assigned."""
    return await _serve(request, Asked("shelves", name), params or NOBODY)


@router.post("/pages/{name}", response_model=responses.Page)
async def page(request: Request, name: str, params: ShelfRequest | None = None) -> Response:
    """The shelves of a page for one person, with no item twice."""
    return await _serve(request, Asked("pages", name), params or NOBODY)


@router.get("/shelves", response_model=responses.Rules)
async def rules(request: Request) -> Response:
    """The stored shelves, pages and experiments."""
    return reply(await service_of(request).read(_described))


@router.put("/shelves", response_model=responses.Rules, dependencies=[Depends(require_write_token)])
async def configure(request: Request, params: schemas.RulesFile) -> Response:
    """Store a rules file in place of the last, for every worker. A mistake's line is named."""

    def store(recommender: Recommender) -> Json:
        with errors_of_field("text"):
            warnings = store_rules(recommender.manager, params.text)
        return _described(recommender) | {"warnings": warnings}

    return reply(await service_of(request).write(store))


@router.get(
    "/trending", response_model=responses.ItemList, openapi_extra=in_url(schemas.ReasonedQuery)
)
async def trending(request: Request) -> Response:
    """The items that are rising most against their own usual rate."""
    return await _plain_list(request, "trending", None)


@router.get(
    "/users/{user:id}/again",
    response_model=responses.ItemList,
    openapi_extra=in_url(schemas.ReasonedQuery, "user"),
)
async def again(request: Request) -> Response:
    """The items that a user is due to buy again. There may be none."""
    return await _plain_list(request, "again", request.path_params["user"])


def pages(
    recommender: Recommender, asked: Asked, requests: list[ShelfRequest], impressions: Impressions
) -> list[Made]:
    """The lists of a shelf or a page, for each of some requests."""
    snapshot, visits, rests = recommender.manager.snapshot, [], []
    stored, is_page = rules_of(snapshot), asked.kind == "pages"
    if asked.name not in (known := stored.pages if is_page else stored.shelves):
        raise HttpError(
            404, str(unknown("page" if is_page else "shelf", asked.name, known)), "name"
        )
    names = stored.pages[asked.name] if is_page else (asked.name,)
    for params in requests:
        keywords = Keywords(recommender)
        _check(snapshot, stored, names, params)
        visit = Visit(
            params.user,
            params.session,
            keywords.known(params.history) or None,
            keywords.known(params.dislikes) or None,
            params.attributes or None,
            None if params.item is None else keywords.known([params.item]),
            keywords.known(params.exclude) or None,
            params.explain,
            params.columns,
            params.variants,
            params.basket_weight if "basket_weight" in params.model_fields_set else None,
            params.seed,
            recommender.manager.click_counts,
            impressions.discounts(snapshot, params.user, params.session),
        )
        visits.append(visit)
        rests.append(keywords.with_unknown_items({}))
    with errors_of_field("attributes" if requests[0].attributes else "name"):
        return [*map(Made, make_pages(snapshot, names, visits), rests)]


def served(service: Service, scope: Scope, asked: Asked, params: ShelfRequest, made: Made) -> Json:
    """Log the lists, and give the answer that holds them."""
    answers = []
    for each in made.shelves:
        request_id = None
        if not params.variants:  # Someone who chose their variant is no part of an experiment.
            request_id = service.log(scope, each.items, _slot(each), params.user, params.session)
        answers.append(
            {
                "name": each.shelf,
                "items": each.items,
                "request_id": request_id,
                "experiment": each.experiment and each.experiment.name,
                "variant": each.variant,
            }
        )
    return ({"shelves": answers} if asked.kind == "pages" else answers[0]) | made.rest


async def _serve(request: Request, asked: Asked, params: ShelfRequest) -> Response:
    service = service_of(request)
    [made] = await service.read(pages, asked, [params], service.impressions)
    return reply(served(service, request.scope, asked, params, made))


def _check(snapshot: Snapshot, stored: Rules, names: Sequence[str], params: ShelfRequest) -> None:
    """Each part is tried alone first, so that an error can name its field."""
    for column in params.columns:
        with errors_of_field("columns"):
            item_column(snapshot, column)
    if params.variants:
        with errors_of_field("variants"):
            stored.require_variants(params.variants)
    with errors_of_field("item"):
        stored.require_item(names, params.item)


def _slot(shown: ShelfList) -> Slot:
    if (experiment := shown.experiment) is None:
        return Slot(shown.shelf)
    shares = tuple(experiment.shares.items())
    return Slot(shown.shelf, experiment.name, shown.variant, experiment.version, shares)


async def _plain_list(request: Request, source: str, user: str | None) -> Response:
    params = parse_query(schemas.ReasonedQuery, request.scope["query_string"])

    def make(recommender: Recommender) -> Json:
        keywords = Keywords(recommender)
        options = ListOptions.of(keywords.of_filters(params) | {"repeats": source == "again"})
        snapshot = keywords.snapshot
        who = Recipients.by_key(snapshot, [unit_of(snapshot, user, None)])
        [items] = user_records(snapshot, who, options, params.explain, source)
        return keywords.with_unknown_items({"items": items})

    service = service_of(request)
    answer = await service.read(make)
    answer["request_id"] = service.log(
        request.scope, answer["items"], Slot(f"/{source}"), user=user
    )
    return reply(answer)


def _described(recommender: Recommender) -> Json:
    snapshot = recommender.manager.snapshot
    stored = rules_of(snapshot)
    return {
        "shelves": {
            name: {"source": each.source, "k": each.options.k} | stored.written["shelves"][name]
            for name, each in stored.shelves.items()
        },
        "pages": stored.pages,
        "experiments": {
            name: {
                "shelf": each.shelf,
                "variants": each.overrides,
                "shares": each.shares,
                "version": each.version,
            }
            for name, each in stored.experiments.items()
        },
        "simulated": stored.simulated,
        "text": snapshot.interactions.rules,
    }
