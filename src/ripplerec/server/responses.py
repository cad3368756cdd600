"""The shapes of responses, for OpenAPI. The routes send plain dicts, which is faster."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Id = str | int


class Error(BaseModel):
    error: str
    field: str | None = Field(description="Such as k, pairs[3].item, body or Authorization.")


class Listed(BaseModel):
    """An item of a list, with any attributes that `columns` asked for."""

    model_config = ConfigDict(extra="allow")

    rank: int
    item: Id
    score: float
    fallback: bool = Field(description="Whether popularity or a cold start put it there.")
    name: str | None = None
    reason: str | None = None


class ItemList(BaseModel):
    items: list[Listed]
    unknown: list[Id] = Field([], description="Items in the request that the catalogue lacks.")


class UserList(BaseModel):
    user: Id
    items: list[Listed]


class Batch(BaseModel):
    lists: list[UserList]
    unknown: list[Id] = []


class Score(BaseModel):
    user: Id | None
    item: Id | None
    score: float
    fallback: bool


class Scores(BaseModel):
    scores: list[Score]


class Part(BaseModel):
    kind: Literal["history", "other"]
    item: Id | None
    name: str
    contribution: float


class Explanation(BaseModel):
    user: Id | None
    item: Id
    score: float
    reason: str
    parts: list[Part]
    additive: bool = Field(description="Whether the contributions add up to the score.")
    paths: list[list[str]] = Field(description="Each is node, relation, node, ..., to the item.")
    unknown: list[Id] = []


class FoundItems(BaseModel):
    items: list[dict[str, Any]] = Field(description="Each has item, name and its attributes.")
    total: int


class FoundUser(BaseModel):
    user: Id


class FoundUsers(BaseModel):
    users: list[FoundUser]
    total: int


class Updated(BaseModel):
    events: int = Field(description="Added to the log.")
    items: int
    users: int
    sign_ins: int = Field(description="Times that a session got a new user.")
    duplicates: int = Field(description="Events whose ids were already used.")
    forgotten: int = Field(description="Rows about forgotten users, which were dropped.")
    set_aside: int = Field(description="Rows that say nothing of taste, such as returns.")
    summary: list[str] = Field(description="How the rows were read.")


class Forgotten(BaseModel):
    known: bool = Field(description="Whether the model knew this user.")


class Retired(BaseModel):
    retired: bool


class Health(BaseModel):
    status: Literal["ok", "stale"] = Field(description="stale: a newer model failed to load.")
    model: str
    generation: int
    age_seconds: float = Field(description="Since the fit.")
