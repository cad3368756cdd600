"""The tables, and the migrations that bring an older database up to date."""

from ripplerec import __version__
from ripplerec.store.manifest import NewerFormatError
from ripplerec.store.postgres.address import Address
from ripplerec.store.postgres.channel import Channel

# Step N leads to version N. A released step never changes: add one.
#
# Users' text is `bytea`, since `text` holds no NUL and depends on the database's encoding. It is
# kept out of the planner's statistics, whose samples would outlast a forgotten user.
MIGRATIONS = [
    """
    CREATE TABLE ripplerec.version (number integer NOT NULL);
    INSERT INTO ripplerec.version VALUES (0);

    CREATE TABLE ripplerec.models (
        name text PRIMARY KEY,
        manifest text  -- null until the first save is complete
    );
    CREATE TABLE ripplerec.chunks (
        model text REFERENCES ripplerec.models ON DELETE CASCADE,
        generation integer,
        file text,
        number integer,
        content bytea NOT NULL,
        PRIMARY KEY (model, generation, file, number)
    );
    ALTER TABLE ripplerec.chunks ALTER content SET STORAGE EXTERNAL, ALTER content SET STATISTICS 0;

    CREATE TABLE ripplerec.logs (
        model text PRIMARY KEY REFERENCES ripplerec.models ON DELETE CASCADE,
        position bigint NOT NULL DEFAULT 0  -- the highest that an entry has had
    );
    CREATE TABLE ripplerec.entries (
        model text REFERENCES ripplerec.models ON DELETE CASCADE,
        position bigint,
        key bytea NOT NULL,
        kind text NOT NULL,
        about bytea,
        body bytea NOT NULL,
        PRIMARY KEY (model, position)
    );
    ALTER TABLE ripplerec.entries
        ALTER key SET STATISTICS 0, ALTER about SET STATISTICS 0, ALTER body SET STATISTICS 0;
    -- A key may be longer than an index allows.
    CREATE UNIQUE INDEX entries_by_key ON ripplerec.entries (sha256(key), model);
    CREATE INDEX forgettings ON ripplerec.entries (model, position) WHERE kind = 'forget';

    CREATE TABLE ripplerec.served (
        model text REFERENCES ripplerec.models ON DELETE CASCADE,
        position bigint,
        first bigint NOT NULL,
        time double precision NOT NULL,
        lists integer NOT NULL,
        lost bigint NOT NULL,
        body bytea NOT NULL,
        PRIMARY KEY (model, position)
    );
    ALTER TABLE ripplerec.served ALTER body SET STORAGE EXTERNAL, ALTER body SET STATISTICS 0;
    """,
]


def migrate(address: Address, create: bool) -> bool:
    """Bring the tables up to date, all steps or none. False if there are none, unless `create`."""
    channel = Channel(address, "schema")
    if (version := _version(channel)) == 0 and not create:
        return False
    if version < len(MIGRATIONS):
        with channel.transaction():
            # IF NOT EXISTS would need the right to make a schema, even where one has been made.
            if not channel.run("SELECT FROM pg_namespace WHERE nspname = 'ripplerec'"):
                channel.run("CREATE SCHEMA ripplerec")
            for version, step in [*enumerate(MIGRATIONS, 1)][_version(channel) :]:
                channel.run(step, is_bulk=True)
                channel.run("UPDATE ripplerec.version SET number = %s", version)
    require_known(version, address)
    return True


def require_known(version: int, address: Address) -> None:
    if version > len(MIGRATIONS):
        raise NewerFormatError(
            f"The tables of {address} have version {version}, from a newer release. "
            f"ripplerec {__version__} reads up to version {len(MIGRATIONS)}: upgrade it."
        )


def _version(channel: Channel) -> int:
    if not channel.run(
        "SELECT FROM pg_tables WHERE (schemaname, tablename) = ('ripplerec', 'version')"
    ):
        return 0
    return channel.run("SELECT number FROM ripplerec.version")[0][0]
