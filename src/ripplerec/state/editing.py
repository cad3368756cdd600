"""Changing a saved model: one writer at a time, on a log that agrees with the generations."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import compress

from ripplerec.errors import ModelFileError, warn
from ripplerec.state.forgetting import are_forgotten, with_sessions
from ripplerec.state.loading import read_model
from ripplerec.state.replay import replay, without_forgotten_users
from ripplerec.state.served import erase_users
from ripplerec.state.snapshot import Snapshot
from ripplerec.store.changes import ID, Change
from ripplerec.store.interface import Store
from ripplerec.store.log import EventLog
from ripplerec.store.manifest import FORMAT, Generation, Manifest


@contextmanager
def editing(store: Store) -> Iterator["Editor"]:
    """Lock a store, which may hold no model yet, and bring it into order first."""
    with store.writing() as manifest, closing(store.open_log(create=True)) as log:
        editor = Editor(store, manifest, log)
        editor.repair()
        yield editor


def needs_repair(manifest: Manifest, log_end: int) -> bool:
    return manifest.format < FORMAT or log_end < manifest.reach


def replay_and_scrub(before: Snapshot, *changes: Change) -> Snapshot:
    """`replay`, for a snapshot whose scorer may hold users who were forgotten earlier."""
    after = replay(before, *changes)
    is_scrubbed = after.interactions.forgotten != before.interactions.forgotten  # by `replay`
    return after if is_scrubbed else without_forgotten_users(after)


class Editor:
    def __init__(self, store: Store, manifest: Manifest, log: EventLog) -> None:
        self.store, self.manifest, self.log = store, manifest, log

    def repair(self) -> None:
        """Migrate an earlier format, and mend a log that was restored from a backup."""
        self.log.migrate()
        if needs_repair(self.manifest, end := self.log.end()):
            if end < self.manifest.reach:
                self._mend_restored_log()
            with suppress(ModelFileError):  # A damaged model can still be rolled back or replaced.
                self.switch(self.manifest.generations)

    def switch(self, generations: Sequence[Generation], must_erase: bool = False) -> None:
        """Put these generations in use, and erase the users forgotten since the last switch."""
        end, pending = self.log.end(), self.log.forgotten(after=self.manifest.position)
        if pending:
            self._write_manifest(self._without(pending, generations), self.manifest.position)
            generations = self.manifest.generations
            if self.log.forgotten(after=end):  # One generation knew of more sessions of theirs.
                self.switch(generations, must_erase)
                return
            erase_users(self.store.open_served(), pending)
            users = self.log.users()
            if not self.log.erase([*compress(users, are_forgotten(users, pending))]):
                message = (
                    "The forgotten users have left the model, but not yet the disk: another "
                    "program, such as a backup, is reading the log. Forget them again afterwards."
                )
                if must_erase:
                    raise ModelFileError(message)
                warn(message)
                return
        self._write_manifest(generations, end)

    def _write_manifest(self, generations: Sequence[Generation], position: int) -> None:
        self.manifest = Manifest(self.manifest.identity, generations, position)
        self.store.switch(self.manifest)

    def _without(self, digests: set[str], generations: Sequence[Generation]) -> list[Generation]:
        forget, cleaned = Change.of_ids("forget", digests), list[Generation]()
        for generation in generations:
            # Format 1 left forgotten users' attributes in its scorers.
            if self.manifest.format == 1 or self.log.forgotten(after=generation.position):
                try:
                    snapshot = self.store.read(generation)
                except ModelFileError:
                    if not cleaned:
                        raise
                    continue  # A damaged spare cannot be cleaned, so it goes.
                self._forget_sessions(with_sessions(snapshot.data, digests) - digests)
                generation = self.store.rewrite(generation, replay_and_scrub(snapshot, forget))
            cleaned.append(generation)
        return cleaned

    def _forget_sessions(self, digests: set[str]) -> None:
        with self.log.transaction():
            self.log.append(Change.of_ids("forget", digests))

    def _mend_restored_log(self) -> None:
        """A fit starts from the log, so it must hold the decisions that the model remembers."""
        warn(
            "The event log is older than the model, as after restoring a backup of it. The model "
            "keeps the events that the log lacks, but a fit on an export will not carry them over."
        )
        changes = []
        with suppress(ModelFileError):
            interactions = read_model(self.store)[0].interactions
            logged = {item for old in self.log.read(kind="retire")[0] for item in old.table[ID]}
            changes = [
                Change.of_ids("forget", interactions.forgotten),
                Change.of_rules(interactions.rules),
                Change.of_ids("retire", interactions.retired),
                Change.of_ids("restore", logged - {*interactions.retired}),
                Change.of_rules(interactions.rules),
            ]
        with self.log.transaction():
            self.log.skip_to(self.manifest.reach)
            for change in changes:
                self.log.append(change)
