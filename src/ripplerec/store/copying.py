"""Copying a model from any store to any other, while it is in use."""

from contextlib import closing

from ripplerec.errors import ModelFileError
from ripplerec.store.interface import Store
from ripplerec.store.log import EventLog, rekeyed

PAGE_ENTRIES = 50_000


def copy_model(source: Store, target: Store) -> None:
    """It takes no lock, so a backup needs no right to write and holds nobody up."""
    while True:
        stamp, manifest = source.stamp(), source.manifest()
        try:
            with target.receiving(source) as draft:
                for generation in manifest.generations:
                    draft.put(generation, source.files(generation))
                source.open_served().copy_to(draft.open_served())
                # The log comes last, so that it reaches at least as far as the generations.
                with closing(source.open_log()) as old, closing(draft.open_log(True)) as new:
                    _copy_log(old, new, is_format_1=manifest.format == 1)
                if source.stamp() != stamp:
                    raise ModelFileError("A save replaced the model meanwhile.")
                draft.switch(manifest)
            return
        except (ModelFileError, FileNotFoundError):
            if source.stamp() == stamp:
                raise


def _copy_log(source: EventLog, target: EventLog, is_format_1: bool) -> None:
    """An entry that is replaced meanwhile is replaced in the copy too, by a later page. So the
    copy is the log as it stood at the last page."""
    target.migrate()  # while it is empty, so that it counts as up to date
    with target.transaction():
        end, after = source.end(), 0
        while True:
            page = source.entries(after, limit=PAGE_ENTRIES)
            target.insert(rekeyed(page) if is_format_1 else page, supersede=True)
            if len(page) < PAGE_ENTRIES:
                break
            after = page[-1][0]
        target.skip_to(end)
