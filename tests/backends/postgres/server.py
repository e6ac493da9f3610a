"""A throwaway PostgreSQL for tests and benchmarks, and the fixtures that hand it out."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import pytest

DSN_VARIABLE = "ADK_MEMORY_TEST_DSN"
# PostgreSQL and PgBouncer refuse to run as root.
AS_SERVER_USER = (
    {"user": "nobody", "group": 65534, "extra_groups": []} if os.name == "posix" and os.getuid() == 0 else {}
)


def unavailable(reason):
    """Skips the test with a visible line, or fails it in CI, where nothing may go untested."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"{reason} (a skip is a failure under CI=true)", pytrace=False)
    pytest.skip(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what):
    """Polls for something that another process does and does not announce."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


def wait_until_listening(port, process):
    def listening():
        assert process.poll() is None, f"{process.args[0]} ended at once"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listening, process.args[0])


def execute(dsn, statement):
    """Runs SQL on a connection of its own, and returns the rows if there are any."""
    import psycopg

    with psycopg.connect(dsn, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def require_pgvector(dsn):
    if not execute(dsn, "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        unavailable("this PostgreSQL has no pgvector")


def server_folder():
    """A new folder that the server's user owns, with a path short enough for a Unix socket."""
    folder = Path(tempfile.mkdtemp(prefix="adk-pg-", dir="/tmp"))
    if AS_SERVER_USER:
        shutil.chown(folder, AS_SERVER_USER["user"])
    return folder


def _output(*command):
    """What a command prints when the server's user runs it, or None if that user cannot."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, **AS_SERVER_USER).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def _has_pgvector(binaries):
    share = _output(binaries / "pg_config", "--sharedir")
    return share is not None and Path(share.strip(), "extension", "vector.control").exists()


def _from_micromamba():
    import fcntl

    # Not under the home folder, which the server's user cannot read when the tests run as root.
    cache = Path("/tmp", f"adk-memory-postgres-{os.getuid()}")
    cache.mkdir(exist_ok=True)
    if cache.lstat().st_uid != os.getuid():
        return None
    cache.chmod(0o755)
    prefix, done = cache / "env", cache / "installed"
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and _has_pgvector(prefix / "bin")):
            shutil.rmtree(prefix, ignore_errors=True)
            command = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "-p"]
            if subprocess.run([*command, prefix, "postgresql", "pgvector"], umask=0o022).returncode:
                return None
            done.touch()
    return prefix / "bin"


def find_binaries():
    """The folder of `initdb`, from PATH, Debian's packages or micromamba. One with pgvector wins."""
    if os.name != "posix":
        return None
    folders = [*map(Path, os.get_exec_path()), *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]]
    found = [(folder / "initdb").resolve().parent for folder in folders if _output(folder / "initdb", "-V")]
    best = next(filter(_has_pgvector, found), None)
    if best is None and shutil.which("micromamba"):
        best = _from_micromamba()
    return best or next(iter(found), None)


class Server:
    """A running PostgreSQL, reached as a role that may create databases and roles."""

    def __init__(self, dsn):
        self.dsn = dsn

    def execute(self, statement):
        return execute(self.dsn, statement)

    @contextlib.contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"adk_memory_test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        url = urlsplit(self.dsn)
        try:
            yield f"{url.scheme}://{url.netloc}/{name}?{url.query}".rstrip("?")
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")


class ThrowawayServer(Server):
    """A server of one's own, on loopback and a Unix socket in `folder`. It runs inside a `with` block."""

    def __init__(self, binaries, **settings):
        self.binaries, self.port = binaries, free_port()
        self._settings = {"fsync": "off", "max_connections": 300, **settings}
        super().__init__(f"postgresql://postgres@127.0.0.1:{self.port}/postgres")

    def __enter__(self):
        self.folder = server_folder()
        self.data = self.folder / "data"
        # Cleans up when it is told to, or when its input closes because this process was killed.
        script = 'read _; "$0"/pg_ctl -s -D "$1"/data --mode=immediate stop 2>/dev/null; rm -rf "$1"'
        self._janitor = subprocess.Popen(
            ["sh", "-c", script, self.binaries, self.folder],
            stdin=subprocess.PIPE,
            cwd="/",
            start_new_session=True,
            **AS_SERVER_USER,
        )
        try:
            self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
            settings = {
                "port": self.port,
                "listen_addresses": "127.0.0.1",
                "unix_socket_directories": self.folder,
                **self._settings,
            }
            with (self.data / "postgresql.conf").open("a") as file:
                file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
            # Only the superuser is trusted, so that tests can give other roles real passwords.
            (self.data / "pg_hba.conf").write_text(
                "local all all trust\n"
                "host all postgres 127.0.0.1/32 trust\n"
                "host all all 127.0.0.1/32 scram-sha-256\n"
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._janitor.communicate(b"\n")

    def start(self):
        self._run("pg_ctl", "--wait", "--log", self.folder / "log", "start")

    def crash(self):
        """Stops with no checkpoint, so that the next start has to recover from the write-ahead log."""
        self._run("pg_ctl", "--wait", "--mode=immediate", "stop")

    def _run(self, program, *arguments):
        command = [self.binaries / program, "-D", self.data, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, **AS_SERVER_USER)
        if done.returncode:
            log = self.folder / "log"
            raise RuntimeError(f"{program} failed: {done.stderr}{log.read_text() if log.exists() else ''}")


def throwaway_server(**settings):
    binaries = find_binaries()
    if binaries is None:
        unavailable(f"no PostgreSQL: put its binaries or micromamba on PATH, or set {DSN_VARIABLE}")
    return ThrowawayServer(binaries, **settings)


@pytest.fixture(scope="session")
def postgres_server():
    """The server at the URL in ADK_MEMORY_TEST_DSN, or a throwaway one for each xdist worker."""
    try:
        import psycopg_pool  # noqa: F401
    except ImportError:
        unavailable('no PostgreSQL driver: pip install "adk-memory-ext[postgres]"')
    if dsn := os.environ.get(DSN_VARIABLE):
        yield Server(dsn)
    else:
        with throwaway_server() as server:
            yield server


@pytest.fixture
def postgres_dsn(postgres_server):
    """The `postgresql://` URL of an empty database that lasts for one test."""
    with postgres_server.database() as dsn:
        yield dsn
