import asyncio
import logging
import os
import shutil
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from urllib.parse import quote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext import BackendError, ConfigurationError
from adk_memory_ext.backends.stores.postgres import PostgresStore
from adk_memory_ext.backends.stores.postgres_url import connection_parameters
from adk_memory_ext.testing import HashEmbedder
from tests.backends.postgres.calls import APP, add, found, listed
from tests.backends.postgres.server import (
    AS_SERVER_USER,
    execute,
    free_port,
    require_pgvector,
    server_folder,
    unavailable,
    wait_until_listening,
)

pytest.importorskip("psycopg_pool")


def as_role(dsn, role, password="s3cret/p@ss"):
    return dsn.replace("postgres@", f"{role}:{quote(password, safe='')}@")


@pytest.mark.parametrize(
    "form",
    [
        "postgres://postgres@127.0.0.1:{port}/{database}",
        "postgresql+psycopg://postgres@127.0.0.1:{port}/{database}?application_name=x",
        "postgresql+asyncpg://postgres@127.0.0.1:{port}/{database}?ssl=prefer&prepared_statement_cache_size=0",
        "postgresql+asyncpg://postgres@/{database}?host={folder}&port={port}",
        "postgresql+pg8000://postgres@/{database}?unix_sock={folder}/.s.PGSQL.{port}",
        "host={folder} port={port} dbname={database} user=postgres",
    ],
)
async def test_every_form_of_url_reaches_the_same_database(form, own_server, own_dsn, replica):
    dsn = form.format(port=own_server.port, folder=own_server.folder, database=urlsplit(own_dsn).path[1:])
    await add(replica(dsn), "tea is green")
    assert await found(replica(own_dsn), "green") == ["tea"]


def test_a_cloud_sql_socket_and_asyncpgs_demand_for_tls_are_kept():
    assert connection_parameters("postgresql+asyncpg://u:p@/db?host=/cloudsql/a:b:c&ssl=require") == {
        "user": "u",
        "password": "p",
        "dbname": "db",
        "host": "/cloudsql/a:b:c",
        "sslmode": "require",
    }


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text("@/?#%:&=[], 1a", max_size=4), st.text("@/?#%:&=[], 1a", max_size=2))
def test_a_password_that_was_not_escaped_is_used_or_refused_but_never_shown(middle, start):
    try:
        store = PostgresStore(f"postgresql://ana:{start}hunter{middle}hunter@127.0.0.1/db")
    except ConfigurationError as error:
        assert "hunter" not in str(error) and error.__context__ is None
    else:
        assert "hunter" not in repr(store)


@pytest.mark.parametrize(
    "options",
    [
        {"dsn": ""},
        {"dsn": None},
        {"dsn": "mysql://localhost/db"},
        {"schema": 'a"; DROP SCHEMA public; --'},
        {"schema": "x" * 64},
        {"max_connections": 0},
        {"timeout": 5},
    ],
)
def test_a_bad_option_is_refused_by_name_at_construction(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        PostgresStore(**{"dsn": "postgresql://127.0.0.1/db", **options})


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg_pool", None)
    with pytest.raises(ConfigurationError, match=r"adk-memory-ext\[postgres\]"):
        PostgresStore("postgresql://127.0.0.1/db")


async def test_no_error_log_or_repr_shows_the_password(own_server, own_dsn, role, replica, caplog):
    caplog.set_level(logging.DEBUG)
    nowhere = own_dsn.replace(f":{own_server.port}/", f":{free_port()}/")
    for dsn, kind, reason in [
        (as_role(own_dsn, role, "s3cret-but-wrong"), ConfigurationError, "authentication failed"),
        (as_role(own_dsn, role) + "_other", ConfigurationError, "does not exist"),
        (as_role(own_dsn, role), ConfigurationError, "permission denied.*grant"),
        (as_role(nowhere, role), BackendError, "Connection refused"),
    ]:
        service = replica(dsn, timeout=timedelta(seconds=1))
        with pytest.raises(kind, match=reason) as caught:
            await add(service, "tea is green")
        shown = [*traceback.format_exception(caught.value), repr(service), repr(vars(service)), caplog.text]
        assert "s3cret" not in "".join(shown)


async def test_schemas_are_apart_and_need_no_extension(postgres_dsn, replica):
    first, second = replica(postgres_dsn, schema="Team-A"), replica(postgres_dsn, schema="public")
    await add(first, "tea is green")
    assert (await listed(first), await listed(second)) == (["tea"], [])
    assert execute(postgres_dsn, "SELECT extname FROM pg_extension") == [("plpgsql",)]


def test_many_replicas_may_migrate_at_once_whatever_the_default_isolation(postgres_dsn):
    database = urlsplit(postgres_dsn).path[1:]
    execute(postgres_dsn, f"ALTER DATABASE {database} SET default_transaction_isolation = serializable")

    def start(number):
        with closing(PostgresStore(postgres_dsn)) as store:
            store.set_setting(f"replica {number}", "up", replace=True)
            return store.settings()[f"replica {number}"]

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(start, range(12))) == ["up"] * 12


async def test_a_schema_from_a_newer_release_is_refused(postgres_dsn, replica):
    await add(replica(postgres_dsn), "tea is green")
    execute(postgres_dsn, "UPDATE adk_memory.amx_settings SET value = '999' WHERE name = 'schema'")
    with pytest.raises(ConfigurationError, match="upgrade"):
        await listed(replica(postgres_dsn))


async def test_a_database_that_cannot_hold_every_script_is_refused(own_server, replica):
    own_server.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(ConfigurationError, match="UTF8"):
        await listed(replica(f"postgresql://postgres@127.0.0.1:{own_server.port}/latin"))


async def test_a_role_with_no_ddl_rights_does_everything_once_migrated(own_dsn, role, replica):
    await replica(own_dsn).stats()
    execute(own_dsn, f"GRANT USAGE ON SCHEMA adk_memory TO {role}")
    execute(own_dsn, f"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA adk_memory TO {role}")
    service = replica(as_role(own_dsn, role), embedder=HashEmbedder())
    await add(service, "tea is green", "sky is blue")
    await service.delete_memory(app_name=APP, user_id="ana", memory_id="sky")
    await service.sweep()
    await service.reindex()
    assert await found(service, "green blue") == ["tea"]
    assert await service.erase(app_name=APP, user_id="ana") == 1


async def test_a_role_that_owns_only_its_schema_can_migrate(own_dsn, role, replica):
    execute(own_dsn, f"CREATE SCHEMA mine AUTHORIZATION {role}")
    service = replica(as_role(own_dsn, role), schema="mine")
    await add(service, "tea is green")
    assert await listed(service) == ["tea"]


@pytest.fixture
def pooled_dsn(own_server, own_dsn):
    """Through a PgBouncer that has two server connections, and resets each after every transaction."""
    program = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        unavailable("no pgbouncer on PATH")
    folder, port = server_folder(), free_port()
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={own_server.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_reset_query_always = 1\n"
    )
    with subprocess.Popen([program, "-q", folder / "pgbouncer.ini"], **AS_SERVER_USER) as pooler:
        try:
            wait_until_listening(port, pooler)
            yield own_dsn.replace(f":{own_server.port}/", f":{port}/")
        finally:
            pooler.kill()
            shutil.rmtree(folder)


@pytest.mark.parametrize("vector_store", [None, "pgvector"])
async def test_replicas_migrate_and_work_behind_a_transaction_pooler(vector_store, pooled_dsn, replica):
    if vector_store:
        require_pgvector(pooled_dsn)

    async def work(user):
        service = replica(pooled_dsn, embedder=HashEmbedder(), vector_store=vector_store)
        for number in range(8):  # More often than psycopg would take to prepare a statement.
            await add(service, f"note{number} of {user}", user=user)
            assert (await found(service, f"note{number}", user=user))[0] == f"note{number}"
        return await service.erase(app_name=APP, user_id=user)

    assert await asyncio.gather(*(work(user) for user in "abcd")) == [8] * 4


def test_a_forked_child_and_its_parent_keep_their_own_connections_and_exit_quietly(postgres_dsn):
    script = """
import os, sys
from adk_memory_ext.backends.stores.postgres import PostgresStore

store = PostgresStore(sys.argv[1])
backend = lambda: store._pool.read("SELECT pg_backend_pid()")
store.set_setting("parent", "1", replace=True)
before = backend()
if (child := os.fork()) == 0:
    store.set_setting("child", "1", replace=True)
    sys.exit(backend() == before)
print(os.waitpid(child, 0)[1], backend() == before, sorted(store.settings()))
"""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, postgres_dsn]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("0 True ['child', 'parent']\n", "")


async def test_a_role_with_no_ddl_rights_uses_pgvector_and_says_which_index_to_make(
    own_dsn, role, replica, caplog
):
    require_pgvector(own_dsn)
    options = {"embedder": HashEmbedder(), "vector_store": "pgvector", "schema": "mine"}
    await found(replica(own_dsn, **options), "anything")
    execute(own_dsn, f"GRANT USAGE ON SCHEMA mine TO {role}")
    execute(own_dsn, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA mine TO {role}")
    await add(replica(as_role(own_dsn, role), **options), "tea is green")
    assert execute(own_dsn, "SELECT count(*) FROM mine.amx_vectors") == [(1,)]
    [advice] = [message for message in caplog.messages if "CREATE INDEX" in message]
    execute(own_dsn, advice.partition("runs: ")[2])
