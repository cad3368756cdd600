"""The field's own layouts, on invented rows and on the public sets."""

import polars as pl
import pytest

import ripplerec as rr


def folder_of(path, files, encoding="utf-8"):
    for name, content in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(content, encoding=encoding)
    return path


def test_movielens_100k_gets_one_column_of_genres(tmp_path):
    files = {
        "u.data": "1\t2\t5\t900000000\n1\t1\t3\t900000001\n",
        "u1.base": "1\t2\t5\t900000000\n",
        "u.item": f"1|Café (1990)|01-Feb-1990||http://x|0|1|1{'|0' * 16}\n2|Two||||1{'|0' * 18}\n",
        "u.user": "1|30|F|artist|01234\n",
    }
    data = rr.read(folder_of(tmp_path, files, "latin-1"))
    assert data.names.to_list() == ["Café (1990)", "Two"]
    assert data.item_attributes["genres"].to_list() == ["Action|Adventure", "unknown"]
    assert data.user_attributes.rows() == [(30, "F", "artist", "01234")]
    assert data.events.rating.tolist() == [5, 3]


def test_movielens_1m_brings_its_graph(tmp_path):
    files = {
        "ratings.dat": "1::5::4::0\n1::6::2::0\n",
        "movies.dat": '5::"Été": A, B (1990)::Drama|War\n6::Six::War\n',
        "kg.txt": "0\twriter\t5\n",
        "item_index2entity_id.txt": "6\t0\n9\t5\n5\t77\n",
    }
    data = rr.read(folder_of(tmp_path, files, "latin-1"))
    assert data.names.to_list() == ['"Été": A, B (1990)', "Six", None]
    assert data.items.ids.gather(data.triples.linked_item).to_list() == ["6", "9"]
    assert "1 whose entity is not in the graph" in " ".join(data.summary)


def test_movielens_links_are_not_taken_for_a_graphs(tmp_path):
    files = {
        "ratings.csv": "userId,movieId,rating,timestamp\n1,5,4.0,900000000\n",
        "movies.csv": "movieId,title,genres\n5,Five,Drama|War\n",
        "links.csv": "movieId,imdbId,tmdbId\n5,0000001,2\n",
    }
    data = rr.read(folder_of(tmp_path, files))
    assert (data.triples, data.names.to_list()) == (None, ["Five"])
    assert "Not read: 'links.csv'." in data.summary


def test_the_full_douban_layout_splits_on_slashes(tmp_path):
    films = "".join(
        f"{n},电影{n},{g}\n" for n, g in enumerate(["剧情/爱情", "爱情", "剧情/喜剧", "喜剧"])
    )
    files = {
        "ratings.csv": "USER_MD5,MOVIE_ID,RATING,RATING_TIME\nab,1,4,2018-09-05 19:42:07\n",
        "movies.csv": f"MOVIE_ID,NAME,GENRES\n{films}",
    }
    data = rr.read(folder_of(tmp_path, files, "utf-8-sig"))
    assert data.options.item_kinds == {"NAME": "text", "GENRES": "multi:/"}


def test_recbole_types_are_honoured(tmp_path):
    files = {
        "x.inter": "user_id:token\titem_id:token\trating:float\n1\t5\t4\n",
        "x.item": "item_id:token\tyear:token\tclass:token_seq\tmass:float\n5\t1990\tA B\t2\n",
        "x.kg": "head_id:token\trelation_id:token\ttail_id:token\nm.a\tby\tm.b\n",
        "x.link": "item_id:token\tentity_id:token\n5\tm.b\n",
    }
    data = rr.read(folder_of(tmp_path, files))
    assert data.options.item_kinds == {"year": "category", "class": "multi: ", "mass": "number"}
    assert data.triples.linked_entity.tolist() == [1]


@pytest.mark.parametrize("lines", ["0 1 2 \n1 2 3 \n", "0 1 2\r\n1 2 3\r\n2\r\n"])
def test_lightgcn_lines_are_lists_and_the_test_file_stays_out(tmp_path, lines):
    data = rr.read(folder_of(tmp_path, {"train.txt": lines, "test.txt": "0 9\n"}))
    assert data.events.user.tolist() == [0, 0, 1, 1]
    assert data.items.ids.gather(data.events.item).to_list() == ["1", "2", "2", "3"]


def test_prepared_files_link_items_to_entities_of_their_id(tmp_path):
    files = {"ratings_final.txt": "0\t1\t1\n0\t2\t0\n", "kg_final.txt": "2\t0\t7\n"}
    data = rr.read(folder_of(tmp_path, files))
    assert (data.events.label.tolist(), data.triples.linked_item.tolist()) == ([1, 0], [1])


def test_a_shops_folder_brings_its_products(tmp_path):
    files = {
        "january.csv": "user,item\nu,a\n",
        "february.csv": "User,Item\nu,b\n",
        "products.csv": "sku,name\na,Mug\n",
    }
    data = rr.read(folder_of(tmp_path, files))
    assert (len(data.events), data.names.to_list()) == (2, ["Mug", None])


def test_partitions_keep_the_column_in_their_folders_names(tmp_path):
    table = pl.DataFrame({"user": [1, 2], "item": [3, 4]})
    for kind in ("purchase", "view"):
        (tmp_path / f"event={kind}").mkdir()
        table.write_parquet(tmp_path / f"event={kind}" / "part-0.parquet")
    data = rr.read(tmp_path)
    assert data.events.weight.tolist() == pytest.approx([1, 1, 0.2, 0.2])
    assert data.users.ids.to_list() == [1, 2]


@pytest.mark.parametrize(
    ("name", "events", "users", "linked"),
    [
        ("book-crossing", 139_746, 17_860, 14_967),
        ("douban-3k", 136_891, 2_999, 0),
        ("gowalla", 810_128, 29_858, 0),
        ("lastfm", 42_346, 1_872, 3_846),
        ("ml-100k", 100_000, 943, 0),
        ("ml-100k-atomic", 100_000, 943, 1_497),
        ("ml-1m", 1_000_209, 6_040, 2_347),
        ("ml-latest-small", 100_004, 671, 0),
        ("online-retail", 540_081, 4_372, 0),
    ],
)
def test_a_public_set_reads_from_its_folder_alone(real_data, name, events, users, linked):
    data = rr.read(real_data / name)
    assert (len(data.events), data.n_users) == (events, users)
    assert (len(data.triples.linked_item) if data.triples else 0) == linked
