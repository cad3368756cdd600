"""Reading a log from PostgreSQL, beside the driver's fetch: python -m benchmarks.database [ROWS]

It starts a server of its own, from the programs that `make test` installs.
"""

import json
import sys

from adbc_driver_postgresql import dbapi

from benchmarks.harness import peak_gib, print_table, run_apart, timed, verdict
from ripplerec.data.options import ReadOptions
from ripplerec.data.simulated import simulated_log
from ripplerec.io.reading import read, read_log
from tests.servers import postgres

ROWS = 5_000_000
TARGET = 1.5
SHAPES = {
    "integer ids": '"user", item, time, (time % 10 + 1) / 2.0::float8',
    "text ids, timestamps": """'C' || "user", 'SKU-' || item, to_timestamp(time), 4.5::float8""",
    "UUIDs, decimals": 'md5("user"::text)::uuid, item, to_timestamp(time), 4.5::numeric(2, 1)',
}


def fetch(url: str) -> object:
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM events")
        return cursor.fetch_arrow_table()


WORK = {
    "driver": fetch,
    "parse": lambda url: read_log(f"{url}?table=events", ReadOptions(), first=True),
    "dataset": lambda url: read(url, query="SELECT * FROM events"),
}


def measure(work: str, url: str) -> None:
    print(json.dumps(timed(lambda: WORK[work](url), runs=3) | {"peak": peak_gib()}))


def compare(shape: str, url: str) -> list[dict[str, object]]:
    bare = run_apart("database", "measure", "driver", url)["median"]
    results = []
    for work in ("parse", "dataset"):
        ours = run_apart("database", "measure", work, url)
        ratio = ours["median"] / bare
        results.append(
            {
                "Log": shape,
                "Work": work,
                "Ours, s": ours["median"],
                "Driver, s": bare,
                "Ratio": ratio,
                "First call, s": ours["first"],
                "Peak, GiB": ours["peak"],
                "Target": f"≤ {TARGET:g}×: {verdict(ratio <= TARGET)}",
            }
        )
    return results


def main(rows: int) -> None:
    results = []
    with postgres() as url, dbapi.connect(url, autocommit=True) as server, server.cursor() as sql:
        sql.adbc_ingest("log", simulated_log(138_000, 27_278, rows).to_arrow())
        for shape, columns in SHAPES.items():
            sql.execute(
                f'CREATE TABLE events ("user", item, time, rating) AS SELECT {columns} FROM log'
            )
            sql.execute("VACUUM ANALYZE")  # Or it would run by itself, in the midst of a timing.
            results += compare(shape, url)
            sql.execute("DROP TABLE events")
    print(f"{rows:,} rows of user, item, time and rating\n")
    print_table(results)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["measure", *arguments]:
            measure(*arguments)
        case arguments:
            main(int(arguments[0]) if arguments else ROWS)
