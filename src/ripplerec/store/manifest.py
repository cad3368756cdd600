"""The manifest, which names the generations in use. Replacing it publishes a fit."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from ripplerec import __version__
from ripplerec.errors import ModelFileError
from ripplerec.store.migrations import manifest_from_format_1

FORMAT = 2


class NewerFormatError(ModelFileError):
    """The model is sound, so it must not be replaced as a damaged one may."""


class Generation(NamedTuple):
    number: int
    model: str
    position: int  # Log entries up to here are inside it, and later ones are replayed on top.
    checksum: str
    lineage: int  # the number that its fit first had, which refits and erasures pass on


class Manifest(NamedTuple):
    identity: str  # tells this model's log from that of another model
    generations: Sequence[Generation]  # the current one, then the one to roll back to
    position: int = 0  # Users who were forgotten up to here in the log have left the store.
    format: int = FORMAT
    stamp: str = ""  # what a remote store's `stamp` was when it was read

    @property
    def lineage(self) -> int | None:
        return self.generations[0].lineage if self.generations else None

    @property
    def reach(self) -> int:
        """How far the log is known to have gone."""
        return max([self.position, *(generation.position for generation in self.generations)])

    def to_json(self) -> str:
        content = {
            "format": self.format,
            "written_by": f"ripplerec {__version__}",
            "written_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "identity": self.identity,
            "position": self.position,
            "generations": [generation._asdict() for generation in self.generations],
        }
        return json.dumps(content, indent=2)

    @staticmethod
    def from_json(text: str | bytes, name: str) -> "Manifest":
        content = json.loads(text)
        if content["written_by"].startswith("ripplerec") and content["format"] > FORMAT:
            raise NewerFormatError(
                f"{name} has format {content['format']}, from a newer release. "
                f"ripplerec {__version__} reads up to format {FORMAT}: upgrade it."
            )
        if content["format"] == 1:
            content = manifest_from_format_1(content)
        current, *previous = (Generation(**entry) for entry in content["generations"])
        return Manifest(
            content["identity"], (current, *previous), content["position"], content["format"]
        )
