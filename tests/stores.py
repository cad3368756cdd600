"""Fixtures that give places for models, in a folder or in PostgreSQL."""

import os

import pytest

from tests import servers


def sql(url, query, *values):
    import psycopg

    with psycopg.connect(url.partition("?")[0], autocommit=True) as connection:
        cursor = connection.execute(query, values or None)
        return cursor.fetchall() if cursor.description else None


def new_database(server):
    sql(server, f"CREATE DATABASE {(name := f'd{os.urandom(4).hex()}')}")
    return f"{server.rpartition('/')[0]}/{name}"


@pytest.fixture(scope="session")
def postgres_server():
    if not servers.postgres_programs() and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def model_database(postgres_server):
    return new_database(postgres_server)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """`machine(name)` gives the models that are opened from then on that machine's cache."""

    def machine(name):
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder := tmp_path / "machines" / name))
        return folder

    machine("first")
    return machine


@pytest.fixture
def new_url(model_database, machine):
    return lambda: f"{model_database}?model=m{os.urandom(4).hex()}"


@pytest.fixture
def new_folder(tmp_path):
    return lambda: str(tmp_path / f"{os.urandom(4).hex()}.model")


@pytest.fixture(params=["folder", "url"])
def new_place(request):
    """Runs a test on both stores."""
    return request.getfixturevalue(f"new_{request.param}")
