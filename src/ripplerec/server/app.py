"""The application: routes behind a guard, on one live recommender."""

import os
from typing import Any

from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from ripplerec import __version__
from ripplerec.recommender.loading import load
from ripplerec.server import explorer, reads, responses, results, search, status, storefront, writes
from ripplerec.server.guard import Guard
from ripplerec.server.limits import MAX_BODY_BYTES
from ripplerec.server.metrics import Metered, Metrics
from ripplerec.server.replica import ReadYourWrites
from ripplerec.server.replies import HANDLED, answer_error
from ripplerec.server.service import Service
from ripplerec.server.shortcut import Shortcut
from ripplerec.server.tokens import Tokens

ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": responses.Error, "description": "Refused. Nothing has changed."},
    "5XX": {"model": responses.Error, "description": "Failed. Send it again, with event ids."},
}


def create_app(
    model: str | os.PathLike[str],
    tokens: Tokens | None = None,
    access_log: bool = False,
    image_origins: tuple[str, ...] = (),
) -> FastAPI:
    """The server of a saved model, as an ASGI application."""
    recommender = load(model, live=True)
    metrics = Metrics(recommender.manager)
    service = Service(recommender, metrics.count_lists)
    app = FastAPI(
        title="ripplerec",
        summary="Recommendations with reasons, which learn from events as they happen.",
        version=__version__,
        docs_url=None,  # These two pages load their scripts from the internet.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(HANDLED, answer_error),
        generate_unique_id_function=lambda route: route.name,
        lifespan=lambda _: service.running(),
    )
    app.state.service, app.state.metrics = service, metrics
    app.state.image_origins = image_origins
    for routes in (status, reads, storefront, search, writes, results, explorer):
        app.include_router(routes.router, responses=ERRORS)
    # The last one added is the first to see a request.
    app.add_middleware(RequestBodyLimitMiddleware, MAX_BODY_BYTES)  # for bodies sent in chunks
    app.add_middleware(Shortcut, service)
    app.add_middleware(ReadYourWrites, service)
    app.add_middleware(Guard, tokens or Tokens())
    app.add_middleware(Metered, metrics, access_log)
    if tokens:
        _declare_token(app.openapi())
    return app


def _declare_token(openapi: dict[str, Any]) -> None:
    """The guard is outside the routes, so FastAPI does not know of it."""
    openapi["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    openapi["security"] = [{"token": []}]
