"""A model's URL: which database to ask, and for which model."""

import os
import re
from dataclasses import dataclass, field

from ripplerec.errors import InputError
from ripplerec.io.urls import postgresql_address, postgresql_parts

DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "30", "application_name": "ripplerec"}
SECRET = re.compile(r"password|secret|scram_\w+_key")
# What picks the database, beside the URL's own server: libpq's options, and their variables.
PLACE = {
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
    "service": "PGSERVICE",
}


@dataclass(frozen=True)
class Address:
    server: str  # HOST:PORT/DATABASE
    model: str
    options: dict[str, str] = field(repr=False)  # for libpq, perhaps with a password

    @staticmethod
    def parse(url: str) -> "Address":
        server, options = postgresql_parts(url.partition("://")[2])
        if not re.fullmatch(r"[\w.-]{1,63}", model := options.pop("model", "")):
            raise InputError(
                "A model's URL is postgresql://USER@HOST:PORT/DATABASE?model=NAME, where the name "
                "has up to 63 letters, digits, dots, dashes and underscores."
            )
        return Address(server, model, options)

    def __str__(self) -> str:
        login = f"{self.options['user']}@" if "user" in self.options else ""
        return f"postgresql://{login}{self.server}?model={self.model}"

    @property
    def conninfo(self) -> str:
        """For the driver alone."""
        return postgresql_address(self.server, DEFAULTS | self.options)

    @property
    def location(self) -> tuple[str, ...]:
        """What tells this model from any other, whatever the password and the TLS options."""
        place = {
            option: self.options.get(option) or os.environ.get(variable, "")
            for option, variable in PLACE.items()
        }
        if self.server.partition("/")[2]:  # The user only matters as the default database.
            del place["user"]
        return self.server, self.model, *place.values()

    def without_secrets(self) -> "Address":
        options = {name: value for name, value in self.options.items() if not SECRET.search(name)}
        return Address(self.server, self.model, options)
