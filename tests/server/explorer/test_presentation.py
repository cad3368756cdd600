"""What the server tells the explorer about a catalogue, and which hosts may serve its pictures."""

import polars as pl
import pytest

import ripplerec as rr
from ripplerec.server.pictures import image_column, image_origins
from ripplerec.server.presentation import presentation

PAGES, FILES = ["https://a.example/mug", None], ["https://a.example/mug.JPG?w=9", ""]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"link": PAGES, "Image Src": PAGES}, "Image Src"),
        ({"image_alt": ["A mug", "A pot"], "media": FILES}, "media"),
        ({"photos": [PAGES, []]}, "photos"),
        ({"link": PAGES, "image": ["mug.jpg", "pot.jpg"], "photo_count": [1, 2]}, None),
    ],
)
def test_the_image_column_is_found_by_its_name_or_its_files(columns, expected):
    assert image_column(pl.DataFrame(columns)) == expected


def test_a_host_means_https_unless_it_says_otherwise():
    hosts = ["CDN.shop.example", "https://a.example:443/", "http://localhost:9000"]
    origins = "https://cdn.shop.example", "https://a.example", "http://localhost:9000"
    assert image_origins(hosts) == origins


@pytest.mark.parametrize("host", ["*", "", "a.example/img", "a.example; script-src *", "data:"])
def test_anything_but_one_host_is_refused(host):
    with pytest.raises(rr.InputError, match="--image-host takes one host"):
        image_origins([host])


def test_by_default_no_other_host_may_serve_a_picture(client):
    assert client.get("/").headers["Content-Security-Policy"].endswith("img-src 'self'")


def test_tags_are_short_and_each_example_filter_passes_some_items():
    items = pl.DataFrame(
        {
            "item": ["a", "b", "c", "d"],
            "in": ["Kids' toys|Games", "Kids' toys|Games", "Games|Books", "Books"],
            "Unit Price": [1.5, 2.5, 4.0, None],
            "story": ["A long tale. " * 9] * 4,
            "link": PAGES * 2,
        }
    )
    shop = rr.fit(rr.read([{"user": i, "item": i} for i in "abcd"], items=items), "popular")
    shown = presentation(shop)
    assert shown["tags"] == ["in", "Unit Price"]
    assert shown["decimals"] == {"Unit Price": 1}
    passing = [set(shop.recommend(history=[], where=w)["item"]) for w in shown["example_filters"]]
    assert passing[:2] == [{"a", "b"}, {"a", "b"}]
