"""The papers' data sets: found in a folder, or downloaded to a cache."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ripplerec.data.dataset import Dataset
from ripplerec.errors import InputError
from ripplerec.io.reading import read

GROUPLENS = "https://files.grouplens.org/datasets/movielens"
GITHUB = "https://raw.githubusercontent.com"
MKR = f"{GITHUB}/hwwang55/MKR/8c2a343ce3da750940a93cc3726947c4417d4ed5/data/movie"
MCCLK = f"{GITHUB}/CCIIPLab/MCCLK/51d48f1c6eaa9b5dd362cb5963c68ae386e4da75/data/music"
PREPARED = ("ratings_final.txt", "kg_final.txt")
# In the papers any rating is an edge of the graph, all edges weigh the same, and every attribute
# is a feature.
PAPERS_READING: dict[str, Any] = {"rating_scale": "none", "counts": "ignore", "features": "all"}


class Download(NamedTuple):
    url: str  # of a file of the set's folder, or of a zip archive that holds that folder
    sha256: str


@dataclass(frozen=True)
class PublicSet:
    title: str
    folder: str
    files: tuple[str, ...]
    origin: str  # completes "Get it from ..."
    downloads: tuple[Download, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)

    def load(self, root: Path | None) -> Dataset:
        """Read the set from its folder under `root`. With no root, fetch it into the cache."""
        folder = (root or cache_folder()) / self.folder
        cause = ""
        if root is None:
            try:
                for download in self.downloads:
                    _fetch(download, folder)
            except ValueError:
                cause = "its download does not match its checksum"
            except OSError as error:
                cause = f"its download failed ({type(error).__name__})"
        # Files that were put there by hand make up for a download that failed.
        if missing := [name for name in self.files if not (folder / name).is_file()]:
            raise InputError(
                f"{self.title} was left out: {cause or 'it was not found'}. Get "
                f"{', '.join(missing)} from {self.origin}, and put that in {folder}."
            )
        return read(folder, **PAPERS_READING, **self.options)


def cache_folder() -> Path:
    """The user's cache for ripplerec, which follows XDG_CACHE_HOME."""
    import pooch

    return Path(pooch.os_cache("ripplerec"))


def _fetch(download: Download, folder: Path) -> None:
    import pooch

    name = download.url.rpartition("/")[2]
    unzip = pooch.Unzip(extract_dir=".") if name.endswith(".zip") else None
    pooch.get_logger().setLevel(logging.WARNING)
    path = folder.parent if unzip else folder
    pooch.retrieve(download.url, f"sha256:{download.sha256}", name, path, unzip)


MOVIELENS_100K = PublicSet(
    "MovieLens 100K",
    "ml-100k",
    ("u.data", "u.item", "u.user"),
    f"{GROUPLENS}/ml-100k.zip",
    (
        Download(
            f"{GROUPLENS}/ml-100k.zip",
            "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
        ),
    ),
)
DOUBAN = PublicSet(
    "Douban", "moviedata-10m", ("ratings.csv", "movies.csv"), "the Douban set moviedata-10m"
)
DOUBAN_SAMPLE = PublicSet(
    "Douban 3k",
    "douban-3k",
    ("ratings.csv",),
    "the 3,000 × 3,000 Douban sample of Monti et al., as rows of user, movie and rating",
)
MOVIELENS_1M = PublicSet(
    "MovieLens 1M",
    "ml-1m",
    ("ratings.dat", "movies.dat", "kg.txt", "item_index2entity_id.txt"),
    f"{GROUPLENS}/ml-1m.zip and data/movie of github.com/hwwang55/MKR",
    (
        Download(
            f"{GROUPLENS}/ml-1m.zip",
            "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
        ),
        Download(
            f"{MKR}/kg.txt", "60d0a28e8646423654b47a36b4438dcd70a87ac90a7d1512ef0cf59f19c869a9"
        ),
        Download(
            f"{MKR}/item_index2entity_id.txt",
            "ba88da11d2fffdcea4fc0d73f1fd16f5478d8fcfb362e16331dc30cceea81f60",
        ),
    ),
    {"min_rating": 4},
)
BOOK_CROSSING = PublicSet(
    "Book-Crossing", "book-crossing", PREPARED, "data/book of github.com/CCIIPLab/MCCLK"
)
LASTFM = PublicSet(
    "Last.FM",
    "lastfm",
    PREPARED,
    "data/music of github.com/CCIIPLab/MCCLK",
    (
        Download(
            f"{MCCLK}/ratings_final.txt",
            "a1589f7ff2f36ea25c946900e38c941eb6d8fae27422b32c73dc571d731e1c70",
        ),
        Download(
            f"{MCCLK}/kg_final.txt",
            "ff58147005e774652ebf435e9a8c3f0c3e2ffe9a54087eab00fd9c5413040bc8",
        ),
    ),
)
