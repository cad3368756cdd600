"""What is asked of a model when it is archived, and again by every later release."""

import ripplerec as rr


def answers(model):
    """Tables by name. Add to them, and change none: released archives hold their answers."""
    shop, users = rr.load(model), ["C001", "C002", "newcomer"]
    return {
        "users": shop.recommend(users, k=5),
        "session": shop.recommend(session="anonymous", k=5),
        "signed-in": shop.recommend(session="signed in", k=5),
        "similar": shop.similar(["P001", "P900"], k=5),
        "search": shop.search("sencha", k=5),
        "page": shop.page("product", "C001", item="P013", seed=0),
        "events": rr.logged_events(model),
        "results": rr.results(model).table,
    }
