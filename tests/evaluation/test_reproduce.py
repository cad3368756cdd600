import hashlib
import shutil
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import polars as pl
import pytest

import ripplerec as rr
from ripplerec.data.simulated import simulated_log
from ripplerec.evaluation.metrics import all_metrics
from ripplerec.evaluation.reproduce import lgcnhs, nrh, plan, reproduce, sources
from ripplerec.report.tables import Table
from tests.report.checks import check_report

N_USERS, N_ITEMS = 40, 120
LOG = simulated_log(N_USERS, N_ITEMS, 1200).unique(["user", "item"], maintain_order=True)


def write(folder, name, rows, separator="\t"):
    folder.mkdir(exist_ok=True)
    lines = (separator.join(map(str, row)) + "\n" for row in rows)
    (folder / name).write_text("".join(lines), encoding="utf-8")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Simulated files in the layouts of MovieLens 100K and 1M, and of the prepared Last.FM."""
    root, items = tmp_path_factory.mktemp("sets"), range(N_ITEMS)
    ratings = [(user, item, 5 - time % 3, time) for user, item, time in LOG.iter_rows()]
    films = [(i, f"Film {i}", "01-Jan-1995", "", "", *np.eye(19, dtype=int)[i % 4]) for i in items]
    people = [(user, 20 + user, "MF"[user % 2], "cook", 10000) for user in range(N_USERS)]
    write(root / "ml-100k", "u.data", ratings)
    write(root / "ml-100k", "u.item", films, "|")
    write(root / "ml-100k", "u.user", people, "|")

    triples = [(item, 0, N_ITEMS + item % 4) for item in items]
    write(root / "ml-1m", "ratings.dat", ratings, "::")
    write(
        root / "ml-1m", "movies.dat", [(i, f"Film {i}", f"G{i % 4}|H{i % 7}") for i in items], "::"
    )
    write(root / "ml-1m", "kg.txt", triples)
    write(root / "ml-1m", "item_index2entity_id.txt", zip(items, items, strict=True))

    labelled = [(user, item, int(rating > 3)) for user, item, rating, _ in ratings]
    write(root / "lastfm", "ratings_final.txt", labelled)
    write(root / "lastfm", "kg_final.txt", triples)
    return root


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """A few training steps, and short sweeps."""
    for module in (lgcnhs, nrh):
        monkeypatch.setattr(module, "MIXES", (0.0, 0.5, 1.0))
    monkeypatch.setattr(lgcnhs, "LGCNHS", partial(rr.LGCNHS, steps=2, patience=None))
    monkeypatch.setattr(nrh, "HOPS", (1, 2))
    monkeypatch.setattr(nrh, "NRH", partial(rr.NRH, max_steps=2))
    monkeypatch.setattr(nrh, "RippleNet", partial(rr.RippleNet, max_steps=2))


def tables_of(page):
    """Each section's tables, as a dict from a row's name to its cells by column."""
    return {
        section.title: [
            {row[0].text: dict(zip(block.header, row, strict=True)) for row in block.rows}
            for block in section.blocks
            if isinstance(block, Table)
        ]
        for section in page.sections
    }


def test_lgcnhs_stands_beside_the_papers_tables(root, browser, tmp_path):
    page = reproduce("lgcnhs", root)
    found = tables_of(page)
    at_30, at_50, at_100 = found["MovieLens 100K: Tables 2 to 4"]
    split = rr.split(rr.read(root / "ml-100k"), "lgcnhs")
    expected = all_metrics(split, rr.fit(split.train, "popular").rank(split.users, 50))
    assert at_50["popular"]["Recall"].text == f"{expected['recall']:.3f}"
    assert at_30["lgcnhs"]["Recall"].aside == "(0.420)"
    assert at_100["probs"]["Recall"].aside == "(0.603)"
    assert "ids only (LGCNHS-e)" in found["MovieLens 100K: the feature ablation"][0]
    assert "λ = 0.0" in found["MovieLens 100K: the λ sweep"][0]
    assert all({"blend", "popular"} <= set(table) for each in found.values() for table in each)
    assert "Douban 3k was left out" in page.markdown()
    assert at_30["hybrids, our fitted λ"]["Paper's row"].text == "Hybrids"
    assert "paper's λ" not in page.markdown()

    page.save(tmp_path / "report.html")
    shown = check_report(browser, tmp_path / "report.html")
    assert shown.locator(".panel").count() == 6
    assert f"MovieLens 100K: {len(LOG):,} events" in shown.inner_text(".provenance")


def test_nrh_stands_beside_the_papers_tables(root, browser, tmp_path):
    page = reproduce("nrh", root)
    found = tables_of(page)
    (table_4,), (table_5,) = found["Table 4: AUC and accuracy"], found["Table 5: the parts of NRH"]
    assert sum("(quoted)" in name for name in table_4) == 13
    assert table_4["CKAN (quoted)"]["Last.FM AUC"].text == "0.831"
    expected = rr.evaluate(rr.read(root / "lastfm"), []).table["auc"][0]
    assert table_4["popular"]["Last.FM AUC"].text == f"{expected:.3f}"
    assert (
        table_5["with both"]["Last.FM AUC"].text == table_4["nrh, as published"]["Last.FM AUC"].text
    )
    assert table_4["nrh, as published"]["MovieLens 1M AUC"].text == "–"
    for title in ("MovieLens 1M: genre diversity", "The sweep of hops", "The sweep of α"):
        assert {"blend", "popular"} <= set(found[title][0])
    assert "Table 6: time" in found
    assert "Book-Crossing was left out" in page.markdown()

    page.save(tmp_path / "report.html")
    assert check_report(browser, tmp_path / "report.html").locator("figure").count() == 3


def test_a_full_run_gives_every_set_every_experiment_and_a_spread(root, tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "FULL_SEEDS", 2)
    monkeypatch.setattr(nrh, "ABLATIONS", {})
    shutil.copytree(root / "lastfm", tmp_path / "book-crossing")
    (table_4,) = tables_of(reproduce("nrh", tmp_path, full=True))["Table 4: AUC and accuracy"]
    assert table_4["nrh, as published"]["Book-Crossing AUC"].aside.startswith("±")


def test_the_full_douban_layout_gets_the_papers_filter(tmp_path, monkeypatch):
    monkeypatch.setattr(lgcnhs, "DOUBAN_QUANTILES", (0.8, 0.9))
    (folder := tmp_path / "moviedata-10m").mkdir()
    LOG.select(
        RATING_ID=pl.int_range(pl.len()),
        USER_MD5="ab" + pl.col("user").cast(pl.String),
        MOVIE_ID="item",
        RATING=4,
        RATING_TIME=pl.from_epoch("time").dt.to_string("%F %T"),
    ).write_csv(folder / "ratings.csv", include_bom=True)
    films = [
        (i, f"电影{i}", ["剧情/爱情", "剧情/动作", "动作/爱情"][i % 3]) for i in range(N_ITEMS)
    ]
    table = pl.DataFrame(films, ["MOVIE_ID", "NAME", "GENRES"], orient="row")
    table.write_csv(folder / "movies.csv", include_bom=True)

    train = rr.split(lgcnhs.as_filtered(sources.DOUBAN.load(tmp_path)), "lgcnhs").train
    assert train.n_users < N_USERS / 4 and train.n_items < N_ITEMS
    at_30 = tables_of(reproduce("lgcnhs", tmp_path))["Douban: Tables 2 to 4"][0]
    assert at_30["lgcnhs"]["Recall"].aside == "(0.025)"


def test_with_no_set_at_all_each_is_named_with_its_origin(tmp_path):
    with pytest.raises(rr.InputError, match=r"ml-1m\.zip.*Book-Crossing.*Last\.FM.*MCCLK"):
        reproduce("nrh", tmp_path)


@pytest.fixture
def served(root, tmp_path, monkeypatch):
    """MovieLens 1M as an archive and two loose files on a local server, and its requests."""
    monkeypatch.setattr(sources, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site, requests = shutil.copytree(root / "ml-1m", tmp_path / "site"), []
    shutil.copytree(site, tmp_path / "ml-1m", ignore=shutil.ignore_patterns("*.txt"))
    shutil.make_archive(site / "ml-1m", "zip", tmp_path, "ml-1m")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        downloads = tuple(
            sources.Download(
                f"http://127.0.0.1:{server.server_port}/{name}",
                hashlib.sha256((site / name).read_bytes()).hexdigest(),
            )
            for name in ("ml-1m.zip", "kg.txt", "item_index2entity_id.txt")
        )
        yield replace(sources.MOVIELENS_1M, downloads=downloads), site, requests
        server.shutdown()


def test_a_set_downloads_once(served):
    source, _, requests = served
    for _ in range(2):
        data = source.load(None)
        assert (len(data.events), len(data.triples.head)) == (len(LOG), N_ITEMS)
    assert len(requests) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_text("1\t2\t3\n"), "checksum"),
        (lambda path: path.unlink(), "failed"),
    ],
)
def test_a_bad_download_is_named_and_not_kept(served, tmp_path, spoil, cause):
    source, site, _ = served
    spoil(site / "kg.txt")
    with pytest.raises(rr.InputError, match=f"MovieLens 1M was left out: .*{cause}.*Get kg.txt"):
        source.load(None)
    assert not (tmp_path / "cache" / "ml-1m" / "kg.txt").exists()
