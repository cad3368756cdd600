"""`ripplerec serve`: a saved model behind HTTP."""

from typing import Annotated

from typer import Option

from ripplerec.cli.options import ModelPath
from ripplerec.errors import require_extra


def serve(
    model: ModelPath,
    host: Annotated[
        str, Option(metavar="H", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="P", min=0, max=65_535, help="0 picks a free one.")] = 8000,
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="Processes.")] = 1,
    token: Annotated[
        str | None,
        Option(metavar="T", envvar="RIPPLEREC_TOKEN", help="Guards every route but /health."),
    ] = None,
    read_token: Annotated[
        str | None,
        Option(metavar="T", envvar="RIPPLEREC_READ_TOKEN", help="A token that cannot write."),
    ] = None,
    access_log: Annotated[bool, Option("--access-log", help="Log every request.")] = False,
    browse: Annotated[bool, Option("--open", help="Open the explorer in a browser.")] = False,
    image_hosts: Annotated[
        list[str] | None,
        Option(
            "--image-host",
            metavar="H",
            envvar="RIPPLEREC_IMAGE_HOSTS",
            help="Let the explorer load items' pictures from this host. Repeatable.",
        ),
    ] = None,
) -> None:
    """Serve recommendations over HTTP, learn from events, and show the explorer at /."""
    require_extra("serve", "fastapi")
    from ripplerec.server.pictures import image_origins
    from ripplerec.server.running import run
    from ripplerec.server.tokens import Tokens

    tokens = Tokens(token or None, read_token or None)
    run(model, host, port, workers, tokens, access_log, browse, image_origins(image_hosts or ()))
