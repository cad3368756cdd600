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
    rule: Literal["pin", "promote", "boost", "explore"] | None = Field(
        None, description="What placed it."
    )
    propensity: float | None = Field(None, description="The chance that `explore` gave it there.")
    reason: str | None = None


class ItemList(BaseModel):
    items: list[Listed]
    request_id: str | None = Field(None, description="Send it with the events that it leads to.")
    unknown: list[Id] = Field([], description="Items in the request that the catalogue lacks.")


class Shelf(ItemList):
    name: str
    experiment: str | None
    variant: str | None = Field(description="Null with no experiment, or for someone with no id.")


class Page(BaseModel):
    shelves: list[Shelf]
    unknown: list[Id] = []


class Experiment(BaseModel):
    shelf: str
    variants: dict[str, dict[str, Any]] = Field(description="Their overrides, the control first.")
    shares: dict[str, float] = Field(description="Of people that each variant should get.")
    version: str = Field(description="Changes when the variants are edited.")


class Rules(BaseModel):
    shelves: dict[str, dict[str, Any]] = Field(description="Each has source, k and its options.")
    pages: dict[str, list[str]]
    experiments: dict[str, Experiment]
    simulated: bool
    text: str = Field(description="The rules file.")
    warnings: list[str] = Field([], description="From storing them.")


class UserList(BaseModel):
    user: Id
    items: list[Listed]
    request_id: str | None = None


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


class History(FoundItems):
    browsed: list[bool] = Field(description="For each item, whether the user does not have it.")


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
    set_aside: int = Field(description="Rows that are not events, such as impressions.")
    summary: list[str] = Field(description="How the rows were read.")


class Forgotten(BaseModel):
    known: bool = Field(description="Whether the model knew this user.")


class Retired(BaseModel):
    retired: bool


class Health(BaseModel):
    status: Literal["ok", "stale", "degraded"] = Field(
        description="stale: a newer model failed to load. degraded: the database is down or "
        "read-only, so lists go on and writes are refused."
    )
    database: Literal["up", "read-only", "down"] | None = Field(
        None, description="For a model in PostgreSQL."
    )
    model: str
    generation: int
    age_seconds: float = Field(description="Since the fit.")
