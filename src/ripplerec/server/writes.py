"""The routes that change the model. Each answers only once its change is on the disk."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response

from ripplerec.recommender.recommender import Recommender
from ripplerec.server import responses, schemas
from ripplerec.server.guard import RIGHT
from ripplerec.server.replies import HttpError, errors_of_field, reply
from ripplerec.server.schemas import Rows
from ripplerec.server.service import service_of
from ripplerec.state.updates import Update

PathId = Annotated[schemas.Name, Path()]


async def require_write_token(request: Request) -> None:
    if request.scope[RIGHT] != "write":
        raise HttpError(403, "This token is read-only.", "Authorization")


router = APIRouter(tags=["Write"], dependencies=[Depends(require_write_token)])


@router.post("/events", response_model=responses.Updated)
async def add_events(request: Request, events: Rows[schemas.Event]) -> Response:
    """Log events, all or none. They count from the very next request, on every worker."""
    return await _update(request, "events", events)


@router.post("/items", response_model=responses.Updated)
async def describe_items(request: Request, items: Rows[schemas.ItemRow]) -> Response:
    """Add items, or change their attributes. A field that is left out keeps its value."""
    return await _update(request, "items", items)


@router.post("/users", response_model=responses.Updated)
async def describe_users(request: Request, users: Rows[schemas.UserRow]) -> Response:
    """Add users, or change their attributes."""
    return await _update(request, "users", users)


@router.delete("/users/{user:id}", response_model=responses.Forgotten)
async def forget_user(request: Request, user: PathId) -> Response:
    """Erase a user from the model and its log, and drop their events from now on."""
    known = await service_of(request).write(lambda recommender: recommender.forget([user]))
    return reply({"known": bool(known)})


@router.put("/retired/{item:id}", response_model=responses.Retired)
async def retire_item(request: Request, item: PathId) -> Response:
    """Keep an item out of every list, through later fits too."""
    await service_of(request).write(lambda recommender: recommender.retire([item]))
    return reply({"retired": True})


@router.delete("/retired/{item:id}", response_model=responses.Retired)
async def restore_item(request: Request, item: PathId) -> Response:
    """Let a retired item be listed again."""
    await service_of(request).write(lambda recommender: recommender.restore([item]))
    return reply({"retired": False})


async def _update(request: Request, kind: str, rows: Sequence[schemas.Row]) -> Response:
    def update(recommender: Recommender) -> Update:
        # Always a list: the recommender would read text as the path of a file.
        records: Any = [row.model_dump(exclude_none=True) for row in rows]
        if not recommender.manager.is_current():
            recommender.refresh()
        with errors_of_field("body"):
            return recommender.update(**{kind: records}, fresh=True)

    return reply(await service_of(request).write(update) if rows else Update())
