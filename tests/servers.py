"""Throwaway servers on loopback, for tests and benchmarks."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

PASSWORD = "hunter2-Zq7"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH, or None."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return found[0] and Path(found[0]).resolve().parent


class Postgres:
    """A new PostgreSQL server, for a `with` block. Its `url` holds `PASSWORD`."""

    def __init__(self, durable=False):
        self.port, self._durable = free_port(), durable
        self.url = f"postgresql://shop:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.data = Path(self._folder.name, "data")
        (secret := self.data.with_name("password")).write_text(PASSWORD)
        if self._owner:
            shutil.chown(self.data.parent, self._owner)
            shutil.chown(secret, self._owner)
        login = ["--username=shop", "--pwfile=password", "--auth=scram-sha-256"]
        self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        with self._folder:
            if (self.data / "postmaster.pid").exists():
                self.crash()

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._durable}"
        self._run("pg_ctl", "start", "--log=log", "-o", settings)

    def crash(self):
        """Every process quits at once, and the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program, *arguments):
        command = [postgres_programs() / program, "-D", "data", *arguments]
        folder = self.data.parent
        subprocess.run(command, cwd=folder, user=self._owner, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres():
    """A new PostgreSQL server. Yields its URL."""
    with Postgres() as server:
        yield server.url


class Network:
    """A faulty way to a PostgreSQL server on loopback, for a `with` block. Connect to its `url`."""

    def __init__(self, url):
        self._target = "127.0.0.1", int(re.search(r"127\.0\.0\.1:(\d+)", url)[1])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._target[1]}/", f":{self._listener.getsockname()[1]}/")
        self._sockets, self._flowing, self._refuses = set(), threading.Event(), False
        self.commits_lost, self._losing = 0, None
        self.mend()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._sockets.add(self._listener)
        self.refuse()
        self._flowing.set()
        self._listener.close()

    def cut(self):
        """End the connections that are open."""
        for link in [*self._sockets]:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def refuse(self):
        self._refuses = True
        self.cut()

    def hang(self):
        """Keep every connection open, and pass nothing on."""
        self._flowing.clear()

    def lose_commit(self, lost, then=None):
        """Cut the next commit's connection, in place of passing on its "request" or "answer"."""
        self._losing = lost, then

    def mend(self):
        self._refuses = False
        self._flowing.set()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            self._sockets |= {client, server}
            if not self._refuses:
                back = threading.Thread(target=self._pass, args=[server, client, "answer"])
                back.daemon = True
                back.start()
                self._pass(client, server, "request")
                back.join()
            self._sockets -= {client, server}

    def _pass(self, source, target, way):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while (data := source.recv(2**16)) and self._flowing.wait():
                if (losing := self._losing) and losing[0] == way and b"COMMIT\0" in data:
                    self._losing, self.commits_lost = None, self.commits_lost + 1
                    if losing[1]:
                        losing[1]()
                    break
                target.sendall(data)
        self._flowing.wait()
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


@contextmanager
def s3():
    """A new S3 server. Yields the environment that sends a client there, and nowhere else."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield {
            "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
            "AWS_REGION": "us-east-1",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
    finally:
        server.stop()
