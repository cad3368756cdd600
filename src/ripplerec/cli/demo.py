"""`ripplerec demo`: the main job, offline, on a simulated shop."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

import ripplerec as rr
from ripplerec.cli.output import show_table, tell
from ripplerec.errors import InputError, require_extra

CUSTOMER, PRODUCT = "C003", "P013"
VISITS = ["/pages/home"] + ["/shelves/for_you"] * 3  # by each simulated shopper
RULES = """\
simulated = true  # Pages and results then say that the shoppers are made up.

[shelves.for_you]
source = "recommend"
k = 6

[shelves.buy_again]
source = "again"
k = 6

[shelves.trending]
source = "trending"
k = 6

[shelves.goes_with]
source = "similar"
by = "basket"
k = 6

[pages]
home = ["for_you", "trending", "buy_again"]
product = ["goes_with", "for_you"]

[experiments.personal]
shelf = "for_you"
variants = { best_sellers = { source = "popular" }, blend = {} }
"""


def demo(
    serve: Annotated[
        bool, Option("--serve", help="Open the explorer on the shop, with an experiment.")
    ] = False,
    port: Annotated[
        int, Option(metavar="P", min=0, max=65_535, help="The explorer's port.")
    ] = 8000,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FOLDER", help="Keep the shop's files and its model here."
        ),
    ] = None,
) -> None:
    """Fit a model on a small simulated shop, and show what it recommends."""
    from ripplerec.kernels.precompiling import compiling_ahead

    if serve:
        require_extra("serve", "fastapi")
    if output is not None and output.exists() and any(output.iterdir()):
        raise InputError(f"{output} is not empty. Choose a new folder.")
    with TemporaryDirectory() as scratch, compiling_ahead():
        from ripplerec.experiments.shoppers import Shoppers

        folder = output or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        print("A simulated shop: its customers, products and sales are all made up.", flush=True)
        (shoppers := Shoppers(are_regulars=True)).shop.write(folder)
        (folder / "rules.toml").write_text(RULES)
        data = rr.read(
            folder / "sales.csv", items=folder / "products.csv", users=folder / "customers.csv"
        )
        tell(data.summary[-1], "Fitting. The first run also compiles, which takes a little longer.")
        shop = rr.fit(data, onto=folder / "shop.model")
        tell(*shop.run.notes, "")
        if serve:
            from ripplerec.cli.serve import serve as run_server
            from ripplerec.server.in_process import posting_to

            model = str(folder / "shop.model")
            rr.load(model, live=True).configure(folder / "rules.toml")
            tell("Simulated shoppers are trying its shelves.")
            with posting_to(model) as post:
                for path in VISITS:
                    shoppers.day(post, path)
            run_server(model, port=port, browse=True)
        else:
            _tour(shop)


def _tour(shop: "rr.Recommender") -> None:
    name = shop.items.filter(item=PRODUCT)["name"].item()
    new = shop.recommend(CUSTOMER, k=5, explain=True, variety=0.3)
    show_table(new["name", "reason"], f"New to customer {CUSTOMER}")
    again = shop.recommend(CUSTOMER, k=5, explain=True, repeats=True)
    show_table(again["name", "reason"], "The same customer, with repeat purchases")
    cheap = shop.recommend(history=PRODUCT, k=3, where="price < 15", columns="price")
    show_table(cheap["name", "price"], f"Under 15, for a visitor who chose {name}")
    show_table(shop.similar(PRODUCT, k=3, by="basket")["name", "score"], f"Bought with {name}")
    print("Next: ripplerec fit your-sales.csv -o shop.model")
