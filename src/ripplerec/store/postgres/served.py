"""A model's served lists, in PostgreSQL."""

from contextlib import AbstractContextManager

from ripplerec.store.postgres.address import Address
from ripplerec.store.postgres.channel import Channel
from ripplerec.store.served import Batch, ServedLog

FIELDS = "position, first, time, lists, lost"
BATCHES = "FROM ripplerec.served WHERE model = %s"


class PostgresServed(ServedLog):
    def __init__(self, address: Address) -> None:
        self._model, self._db = address.model, Channel(address, f"served {address.model}")

    def transaction(self) -> AbstractContextManager[None]:
        return self._db.transaction()

    def end(self) -> int:
        return self._db.run(f"SELECT coalesce(max(position), 0) {BATCHES}", self._model)[0][0]

    def index(self, after: int = 0) -> list[Batch]:
        query = f"SELECT {FIELDS} {BATCHES} AND position > %s ORDER BY position"
        return [Batch(*row) for row in self._db.run(query, self._model, after)]

    def read(self, after: int, limit: int) -> list[Batch]:
        query = f"SELECT {FIELDS}, body {BATCHES} AND position > %s ORDER BY position LIMIT %s"
        return [Batch(*row) for row in self._db.run(query, self._model, after, limit)]

    def put(self, batch: Batch) -> None:
        replaced = f"DELETE {BATCHES} AND position BETWEEN %s AND %s"
        self._db.run(replaced, self._model, batch.first, batch.position)
        insert = "INSERT INTO ripplerec.served VALUES (%s, %s, %s, %s, %s, %s, %b)"
        self._db.run(insert, self._model, *batch)
        proof = f"SELECT {BATCHES} AND position = %s AND body = %b"
        self._db.prove_by(proof, self._model, batch.position, batch.body)

    def delete(self, until: int) -> None:
        self._db.run(f"DELETE {BATCHES} AND position <= %s", self._model, until, is_bulk=True)
