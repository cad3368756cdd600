"""From checked requests to calls on the recommender, and from its tables to JSON's shapes."""

from collections import defaultdict
from typing import Any

from ripplerec.data.vocabulary import UNKNOWN, key_of
from ripplerec.recommender.batches import similar_records, user_records
from ripplerec.recommender.catalogue import item_boost, item_column, matching
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import FILTERS, ListOptions
from ripplerec.recommender.recipients import Recipients
from ripplerec.recommender.recommender import Recommender
from ripplerec.server import schemas
from ripplerec.server.limits import MAX_LISTED
from ripplerec.server.replies import HttpError, Json, errors_of_field


class Keywords:
    """Turns parts of a request into the recommender's keywords, and notes unknown items."""

    def __init__(self, recommender: Recommender) -> None:
        self.snapshot = recommender.manager.snapshot
        self._click_counts = recommender.manager.click_counts
        self._unknown: dict[Any, None] = {}

    def of_filters(self, params: schemas.Filters) -> Json:
        """Each is tried alone first, so that an error can name its field."""
        with errors_of_field("where"):
            item_boost(self.snapshot, ListOptions(where=params.where, novelty=params.novelty))
        for field in params.model_fields_set.intersection(schemas.RULE_FILTERS):
            with errors_of_field(field):
                ListOptions.of({field: (rules := getattr(params, field))})
                for sql in rules:
                    matching(self.snapshot, sql, field)
        for field in schemas.ATTRIBUTE_FILTERS + schemas.CAP_FILTERS:
            with errors_of_field(field):
                for name in getattr(params, field):
                    item_column(self.snapshot, name)
        given = {name: getattr(params, name) for name in schemas.Filters.model_fields}
        for name in schemas.ID_FILTERS:
            if given[name]:
                given[name] = self.known(given[name])
            elif FILTERS[name].kind == "ids":  # An empty allow-list still filters.
                given[name] = None
        return given

    def options(self, keywords: Json) -> ListOptions:
        return ListOptions.of(keywords | {"click_counts": self._click_counts})

    def of_list(self, params: schemas.ListQuery) -> Json:
        return self.of_filters(params) | {"repeats": params.repeats, "explain": params.explain}

    def of_person(self, params: schemas.Person) -> Json:
        return {
            "session": params.session,
            "history": self.known(params.history),
            "dislikes": self.known(params.dislikes),
            "attributes": params.attributes or None,
            "basket_weight": params.basket_weight,
        }

    def known(self, items: list[Any]) -> list[Any]:
        if not items:
            return items
        data = self.snapshot.data
        found = map(data.items.find, keys_of(items, "item", data.options))
        self._unknown |= {
            item: None for item, at in zip(items, found, strict=True) if at == UNKNOWN
        }
        return [item for item in items if item not in self._unknown]

    def with_unknown_items(self, answer: Json) -> Json:
        return answer | {"unknown": [*self._unknown]} if self._unknown else answer


def one_list(recommender: Recommender, params: schemas.ListQuery, person: schemas.Person) -> Json:
    keywords = Keywords(recommender)
    snapshot, who = keywords.snapshot, keywords.of_person(person)
    options = keywords.options(
        keywords.of_list(params) | {"basket_weight": who.pop("basket_weight")}
    )
    with errors_of_field("attributes"):
        recipients = Recipients.of(snapshot, person.user, **who)
        [items] = user_records(snapshot, recipients, options, params.explain)
    return keywords.with_unknown_items({"items": items})


def many_lists(recommender: Recommender, params: schemas.BatchRequest) -> Json:
    if len(params.users) * params.k > MAX_LISTED:
        raise HttpError.invalid(("users",), f"users × k is past the limit of {MAX_LISTED:,}")
    keywords = Keywords(recommender)
    known = set(keywords.known([pair.item for pair in params.exclude_pairs]))
    pairs = [(pair.user, pair.item) for pair in params.exclude_pairs if pair.item in known]
    with errors_of_field("exclude_pairs"):
        table = recommender.recommend(
            params.users, exclude_pairs=pairs or None, **keywords.of_list(params)
        )
    found = defaultdict(list)
    for row in table.iter_rows(named=True):
        found[key_of(row.pop("user"))].append(row)
    snapshot = recommender.manager.snapshot
    keys = map(snapshot.interactions.user_id, keys_of(params.users, "user", snapshot.data.options))
    lists = [{"user": u, "items": found[key]} for u, key in zip(params.users, keys, strict=True)]
    return keywords.with_unknown_items({"lists": lists})


def similar_items(recommender: Recommender, item: str, params: schemas.SimilarQuery) -> Json:
    keywords = Keywords(recommender)
    _require_item(keywords, item)
    options = keywords.options(keywords.of_filters(params))
    with errors_of_field("by"):
        [items] = similar_records(keywords.snapshot, item, params.by, options)
    return keywords.with_unknown_items({"items": items})


def scores(recommender: Recommender, params: schemas.ScoresRequest) -> Json:
    pairs = [(pair.user, pair.item) for pair in params.pairs]
    with errors_of_field("pairs"):
        return {"scores": recommender.score(pairs, repeats=params.repeats).to_dicts()}


def explanation(recommender: Recommender, params: schemas.ExplanationRequest) -> Json:
    keywords = Keywords(recommender)
    _require_item(keywords, params.item)
    options = keywords.of_filters(params) | keywords.of_person(params)
    with errors_of_field("attributes"):
        found = recommender.explain(params.user, params.item, repeats=params.repeats, **options)
    return keywords.with_unknown_items(found.to_dict())


def _require_item(keywords: Keywords, item: Any) -> None:
    if not keywords.known([item]):
        raise HttpError(404, f"The catalogue has no item {key_of(item)[:60]!r}.", "item")
