"""What requests may hold. Anything that reaches the recommender has passed through these."""

from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qs

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    create_model,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from ripplerec.data.filters import MAX_LENGTH
from ripplerec.recommender.options import FILTERS, MAX_FACTOR, MAX_RULES, MAX_SEED
from ripplerec.recommender.rules_file import MAX_BYTES
from ripplerec.server import limits
from ripplerec.server.replies import HttpError

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


def _one_error(message: str) -> WrapValidator:
    """For a union, in place of an error from each of its members."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("invalid", message) from None

    return WrapValidator(validate)


def _narrow(rows: Any) -> Any:
    """Rows become a table with a column for every field that any of them has."""
    if isinstance(rows, list):
        fields = {field for row in rows if isinstance(row, dict) for field in row}
        if len(fields) > limits.MAX_FIELDS:
            raise PydanticCustomError("wide", f"Rows may use {limits.MAX_FIELDS} fields in all")
    return rows


Name = Annotated[str, StringConstraints(max_length=limits.MAX_ID_LENGTH, pattern=r"\S")]
Text = Annotated[str, StringConstraints(max_length=limits.MAX_TEXT_LENGTH)]
Sql = Annotated[str, Field(max_length=MAX_LENGTH)]
Whole = Annotated[int, Field(gt=-(2**63), lt=2**63)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Id = Annotated[
    Name | Whole,
    _one_error(f"An id is an integer, or text of 1 to {limits.MAX_ID_LENGTH:,} characters"),
]
Cell = Annotated[
    Text | Whole | Number | bool | list[Text] | None,
    _one_error(
        f"A value is a finite number, a boolean, text of up to {limits.MAX_TEXT_LENGTH:,} "
        "characters, or a list of texts"
    ),
]
Ids = Annotated[list[Id], Field(max_length=limits.MAX_IDS, fail_fast=True)]
Rows = Annotated[
    list[T], Field(max_length=limits.MAX_ROWS, fail_fast=True), BeforeValidator(_narrow)
]
K = Annotated[int, Field(ge=1, le=limits.MAX_K, description="The length of the list.")]
Offset = Annotated[int, Field(ge=0, lt=2**31, description="How many to skip, for a later page.")]
Repeats = Annotated[bool, Field(description="Let items that the user already has come back.")]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)] | None
Explain = Annotated[bool, Field(description="Add a reason to each item.")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


def _by_condition(most: int, example: dict[str, float]) -> Any:
    number = Annotated[float, Field(gt=0, le=most)]
    return Annotated[dict[Sql, number], Field(max_length=MAX_RULES, examples=[example])]


# For each kind of list option: its type with the server's limits, and its value when left out.
_FIELDS: dict[str, tuple[Any, Any]] = {
    "ids": (Ids, []),
    "allow-list": (Ids | None, None),
    "sql": (Sql | None, None),
    "fraction": (Annotated[float, Field(ge=0, le=1)], 0),
    "caps": (
        Annotated[
            dict[Name, Annotated[int, Field(ge=1, le=limits.MAX_K)]],
            Field(max_length=limits.MAX_FIELDS, examples=[{"brand": 2}]),
        ],
        {},
    ),
    "factors": (_by_condition(MAX_FACTOR, {"price > 20": 1.2}), {}),
    "shares": (_by_condition(1, {"price > 20": 0.2}), {}),
    "seed": (Seed, None),
    "attributes": (Annotated[list[Name], Field(max_length=limits.MAX_FIELDS)], []),
}
ID_FILTERS = [name for name, each in FILTERS.items() if each.kind in ("ids", "allow-list")]
ATTRIBUTE_FILTERS = [name for name, each in FILTERS.items() if each.kind == "attributes"]
CAP_FILTERS = [name for name, each in FILTERS.items() if each.kind == "caps"]
RULE_FILTERS = [name for name, each in FILTERS.items() if each.kind in ("factors", "shares")]
MAPPINGS = CAP_FILTERS + RULE_FILTERS


def filter_field(name: str) -> Any:
    annotation, default = _FIELDS[FILTERS[name].kind]
    example = "brand=2" if name in CAP_FILTERS else "price>20=0.5"
    in_url = f" In a URL: {name}={example}." * (name in MAPPINGS)
    return annotation, Field(default, description=FILTERS[name].help + in_url)


_Filters: Any = create_model(
    "Filters", __base__=Strict, k=(K, 10), **{name: filter_field(name) for name in FILTERS}
)


class Filters(_Filters):  # type: ignore[misc]
    pass


class ListQuery(Filters):
    repeats: Repeats = False
    explain: Explain = False


class SimilarQuery(Filters):
    by: Literal["auto", "users", "basket", "attributes", "model"] = "auto"


class SearchQuery(Strict):
    q: str = Field("", max_length=200, description="Words, a name, or part of an id.")
    k: K = 10
    offset: Offset = 0


class HistoryQuery(Strict):
    k: K = 100
    offset: Offset = 0


class Person(Strict):
    """A user, a session or someone new, with any additions for this request alone."""

    user: Id | None = None
    session: Id | None = Field(None, description="A session whose events were posted.")
    history: Ids = Field(
        [], description="Items that they have chosen, oldest first, or a user's basket."
    )
    basket_weight: float = Field(
        1, ge=0, le=1, description="How much `history` counts beside a known user's own."
    )
    dislikes: Ids = []
    attributes: dict[Name, Cell] = Field({}, max_length=limits.MAX_FIELDS)


class ListRequest(ListQuery, Person):
    pass


class ShelfRequest(Person):
    """A shelf's own options come from the rules."""

    item: Id | None = Field(None, description="The item on show, which a `similar` shelf needs.")
    explain: Explain = False
    exclude: Ids = Field([], description="Items to leave out, such as those elsewhere on the page.")
    columns: Annotated[list[Name], Field(max_length=limits.MAX_FIELDS)] = []
    variants: dict[Name, Name] = Field(
        {},
        max_length=limits.MAX_FIELDS,
        description="For a preview: the variant to show, by experiment. Nothing is logged.",
    )
    seed: Seed = Field(None, description=FILTERS["seed"].help)


class RulesFile(Strict):
    text: str = Field(max_length=MAX_BYTES, description="The rules, in TOML.")


class ReasonedQuery(Filters):
    explain: Explain = False


class ExplanationRequest(Filters, Person):
    """With a list's options, the score is that list's."""

    item: Id
    repeats: Repeats = False


class Pair(Strict):
    user: Id
    item: Id


class BatchRequest(ListQuery):
    users: list[Id] = Field(min_length=1, max_length=limits.MAX_USERS, fail_fast=True)
    exclude_pairs: Rows[Pair] = Field([], description="Items to leave out for one user each.")


class ScoresRequest(Strict):
    pairs: list[Pair] = Field(min_length=1, max_length=limits.MAX_ROWS, fail_fast=True)
    repeats: Repeats = False


class Row(Strict):
    """A row as a file would have it, with whatever other columns."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[Name, Cell] = Field(init=False)


class Event(Row):
    """It needs a user or a session. With both, the session signs in, and needs no item."""

    user: Id | None = None
    session: Id | None = None
    item: Id | None = None
    event_id: Id | None = Field(None, description="An event with a used id is not added again.")
    type: Cell = Field(None, description="view, click, cart, purchase... Unset: a purchase.")
    time: Cell = Field(None, description="ISO 8601, or Unix time.")
    rating: Cell = None
    label: Cell = None
    quantity: Cell = None
    revenue: Cell = Field(None, description="What a purchase brought in, in all.")
    request_id: Id | None = Field(None, description="That of the list which led to this event.")
    basket: Id | None = None
    sequence: Number | None = Field(None, description="Its step, for a model without times.")

    @model_validator(mode="before")
    @classmethod
    def _require_ids(cls, row: Any) -> Any:
        if isinstance(row, dict):
            people = [name for name in ("user", "session") if row.get(name) is not None]
            if not people or (len(people) == 1 and row.get("item") is None):
                nobody = PydanticCustomError("missing", "An event needs a user or session")
                missing = InitErrorDetails(
                    type="missing" if people else nobody,
                    loc=("item" if people else "user",),
                    input=row,
                )
                raise ValidationError.from_exception_data(cls.__name__, [missing])
        return row


ItemCell = Annotated[
    Cell | list[Whole | Number],
    _one_error(
        f"A value is a finite number, a boolean, text of up to {limits.MAX_TEXT_LENGTH:,} "
        "characters, a list of texts, or a vector of finite numbers"
    ),
]


class ItemRow(Row):
    __pydantic_extra__: dict[Name, ItemCell] = Field(init=False)  # type: ignore[assignment]

    item: Id


class UserRow(Row):
    user: Id


@lru_cache(256)
def parse_query(model: type[Model], query: bytes) -> Model:
    """A URL's options. FastAPI's own parsing would take longer than making a spreading list."""
    given: dict[str, Any] = {}
    for name, values in parse_qs(query.decode(errors="replace"), keep_blank_values=True).items():
        if name in MAPPINGS:
            given[name] = dict(value.rpartition("=")[::2] for value in values)
        else:
            is_list = name in ID_FILTERS + ATTRIBUTE_FILTERS or len(values) > 1
            given[name] = values if is_list else values[0]
    try:
        return model.model_validate(given, strict=False)
    except ValidationError as error:
        first = error.errors()[0]
        raise HttpError.invalid(first["loc"], first["msg"]) from None


def in_url(model: type[BaseModel], path_id: str | None = None) -> dict[str, Any]:
    """OpenAPI's description of what `parse_query` takes, and of the id in the path."""
    texts = {"type": "array", "items": {"type": "string"}}
    parameters = []
    for name, schema in model.model_json_schema()["properties"].items():
        shown = texts if name in ID_FILTERS + MAPPINGS else schema.get("anyOf", [schema])[0]
        description = schema.get("description", "")
        parameters.append(
            {"name": name, "in": "query", "schema": shown, "description": description}
        )
    if path_id:
        schema = {"type": "string", "minLength": 1}
        parameters.append({"name": path_id, "in": "path", "schema": schema, "required": True})
    return {"parameters": parameters}
