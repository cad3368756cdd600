"""From checked requests to calls on the recommender, and from its tables to JSON's shapes."""

from collections import defaultdict
from typing import Any

from ripplerec.data.vocabulary import UNKNOWN, key_of
from ripplerec.recommender.catalogue import item_boost, item_column
from ripplerec.recommender.ids import keys_of
from ripplerec.recommender.options import FILTERS, ListOptions
from ripplerec.recommender.recommender import Recommender
from ripplerec.server import schemas
from ripplerec.server.limits import MAX_LISTED
from ripplerec.server.replies import Json, Refusal, blaming


class Keywords:
    """Turns parts of a request into the recommender's keywords, and notes unknown items."""

    def __init__(self, recommender: Recommender) -> None:
        self._snapshot = recommender.manager.snapshot
        self._unknown: dict[Any, None] = {}

    def of_filters(self, asked: schemas.Filters) -> Json:
        """Each is tried alone first, so that an error can name its field."""
        with blaming("where"):
            item_boost(self._snapshot, ListOptions(where=asked.where, novelty=asked.novelty))
        for field in schemas.ATTRIBUTE_FILTERS + schemas.CAP_FILTERS:
            with blaming(field):
                for name in getattr(asked, field):
                    item_column(self._snapshot, name)
        given = {name: getattr(asked, name) for name in schemas.Filters.model_fields}
        for name in schemas.ID_FILTERS:
            if given[name]:
                given[name] = self.known(given[name])
            elif FILTERS[name].kind == "ids":  # An empty allow-list still filters.
                given[name] = None
        return given

    def of_list(self, asked: schemas.ListQuery) -> Json:
        return self.of_filters(asked) | {"repeats": asked.repeats, "explain": asked.explain}

    def of_person(self, asked: schemas.Person) -> Json:
        return {
            "session": asked.session,
            "history": self.known(asked.history),
            "dislikes": self.known(asked.dislikes),
            "attributes": asked.attributes or None,
            "basket_weight": asked.basket_weight,
        }

    def known(self, items: list[Any]) -> list[Any]:
        catalogue = self._snapshot.data.items
        self._unknown |= {item: None for item in items if catalogue.find(item) == UNKNOWN}
        return [item for item in items if item not in self._unknown]

    def noting(self, answer: Json) -> Json:
        return answer | {"unknown": [*self._unknown]} if self._unknown else answer


def one_list(recommender: Recommender, asked: schemas.ListQuery, person: schemas.Person) -> Json:
    keywords = Keywords(recommender)
    options = keywords.of_list(asked) | keywords.of_person(person)
    with blaming("attributes"):
        table = recommender.recommend(person.user, **options)
    return keywords.noting({"items": table.drop("user").to_dicts()})


def many_lists(recommender: Recommender, asked: schemas.BatchRequest) -> Json:
    if len(asked.users) * asked.k > MAX_LISTED:
        raise Refusal.invalid(("users",), f"users × k is past the limit of {MAX_LISTED:,}")
    keywords = Keywords(recommender)
    known = set(keywords.known([pair.item for pair in asked.exclude_pairs]))
    pairs = [(pair.user, pair.item) for pair in asked.exclude_pairs if pair.item in known]
    with blaming("exclude_pairs"):
        table = recommender.recommend(
            asked.users, exclude_pairs=pairs or None, **keywords.of_list(asked)
        )
    found = defaultdict(list)
    for row in table.iter_rows(named=True):
        found[key_of(row.pop("user"))].append(row)
    snapshot = recommender.manager.snapshot
    keys = map(snapshot.interactions.user_id, keys_of(asked.users, "user", snapshot.data.options))
    lists = [{"user": u, "items": found[key]} for u, key in zip(asked.users, keys, strict=True)]
    return keywords.noting({"lists": lists})


def similar_items(recommender: Recommender, item: str, asked: schemas.SimilarQuery) -> Json:
    keywords = Keywords(recommender)
    _require_item(keywords, item)
    with blaming("by"):
        table = recommender.similar(item, by=asked.by, **keywords.of_filters(asked))
    return keywords.noting({"items": table.drop("source").to_dicts()})


def scores(recommender: Recommender, asked: schemas.ScoresRequest) -> Json:
    pairs = [(pair.user, pair.item) for pair in asked.pairs]
    with blaming("pairs"):
        return {"scores": recommender.score(pairs, repeats=asked.repeats).to_dicts()}


def explanation(recommender: Recommender, asked: schemas.ExplanationRequest) -> Json:
    keywords = Keywords(recommender)
    _require_item(keywords, asked.item)
    options = keywords.of_filters(asked) | keywords.of_person(asked)
    with blaming("attributes"):
        found = recommender.explain(asked.user, asked.item, repeats=asked.repeats, **options)
    return keywords.noting(found.to_dict())


def _require_item(keywords: Keywords, item: Any) -> None:
    if not keywords.known([item]):
        raise Refusal(404, f"The catalogue has no item {key_of(item)[:60]!r}.", "item")
