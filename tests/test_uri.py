"""Services from URIs."""

import re
import traceback
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext import ConfigurationError, SharedScope, from_uri, redact_secrets
from adk_memory_ext.backends import CrossEncoderReranker
from adk_memory_ext.backends.stores.postgres_url import connection_parameters
from adk_memory_ext.backends.stores.sqlite import split_location
from adk_memory_ext.testing.actors import User
from adk_memory_ext.uri import parse_uri


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("uri", "file"),
    [
        ("memory.db", "memory.db"),
        ("data/50% off#1.db?max_results=3", "data/50% off#1.db"),
        (Path("what?a=1.db"), "what?a=1.db"),
        ("sqlite:///memory.db", "memory.db"),
        ("sqlite+aiosqlite:///my%20memory.db?mode=rwc", "my memory.db"),
        ("sqlite:///memory.db?mode=RWC", "memory.db"),
        ("memx:///memory.db", "memory.db"),
        ("memx:///a#b[1]+c.db", "a#b[1]+c.db"),
        ("MEMX:///{here}/memory.db", "memory.db"),
        ("file://{here}/memory.db", "memory.db"),
    ],
)
async def test_file_is_made_on_first_use_below_the_working_directory(uri, file, tmp_path):
    uri = uri.format(here=tmp_path) if isinstance(uri, str) else uri
    async with from_uri(uri, agents_dir="/nowhere") as service:
        assert not any(tmp_path.iterdir())
        await User(service).add("I keep bees")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / file]


@pytest.mark.parametrize(
    ("uri", "kind"),
    [
        ("memory://", "InMemory"),
        (":memory:", "InMemory"),
        ("sqlite:///:memory:?timeout=1s", "InMemory"),
        ("memx://?backend=memory", "InMemory"),
        ("rag://123?project=p&location=l&similarity_top_k=3&refresh_interval=0", "VertexAiRag"),
        (
            "memx://projects/p/locations/l/ragCorpora/1?backend=rag&vector_distance_threshold=.5",
            "VertexAiRag",
        ),
        ("postgres://localhost/db", "Postgres"),
        ("postgresql+asyncpg://u:p@localhost/db?ssl=true", "Postgres"),
        ("memx+postgresql://localhost/db", "Postgres"),
        ("memx:///db?host=/run/postgresql&backend=postgresql", "Postgres"),
    ],
)
def test_uri_picks_its_backend(uri, kind):
    if kind == "Postgres":
        pytest.importorskip("psycopg")
    assert type(from_uri(uri)).__name__ == f"{kind}MemoryService"


def test_options_get_their_types():
    uri = (
        "memx:///m.db?max_results=3&cache_bytes=1_000&embedder=local&embed_timeout=2m&timeout=5&timezone=Etc/GMT+1"
        "&store_tool_results=True&shared=faq,house%20rules&write_policy=Redact_Secrets&reranker=cross-encoder"
    )
    options = dict(parse_uri(uri).options)
    assert isinstance(options.pop("reranker"), CrossEncoderReranker)
    assert options == {
        "max_results": 3,
        "cache_bytes": 1000,
        "embedder": "local",
        "embed_timeout": timedelta(minutes=2),
        "timeout": timedelta(seconds=5),
        "timezone": "Etc/GMT+1",
        "store_tool_results": True,
        "shared": [SharedScope("faq"), SharedScope("house rules")],
        "write_policy": redact_secrets,
    }
    assert from_uri(uri).shared == tuple(options["shared"])


async def test_libpq_gets_its_own_parameters_and_the_service_the_rest(postgres_dsn):
    psycopg = pytest.importorskip("psycopg")
    query = "&".join(f"{name}={quote(value)}" for name, value in connection_parameters(postgres_dsn).items())
    uri = f"memx://?{query}&backend=postgresql&schema=elsewhere&max_results=1&application_name=my%20app"
    async with from_uri(uri) as service:
        await User(service).save("locker 41", "locker 42")
        assert len(await User(service).found("locker")) == 1
        with psycopg.connect(postgres_dsn) as connection:
            assert connection.execute("SELECT count(*) FROM elsewhere.amx_rows").fetchone()[0]
            assert ("my app",) in connection.execute("SELECT application_name FROM pg_stat_activity")


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("memx:///m.db?max_result=3", "max_result in the URI .* did you mean max_results"),
        ("postgresql://u:hunter2@localhost/db?shema=x", "shema in the URI .* did you mean schema"),
        ("postgresql://u:hunter2@localhost/db?sslmod=require", "sslmod in the URI"),
        ("rag://1?embedder=local", "embedder in the URI is not an option of rag"),
        ("memx:///m.db?max_results=3&max_results=4", "max_results is in the URI twice"),
        ("memx:///m.db?max_results=hunter2", "max_results in the URI is not a whole number"),
        ("memx:///m.db?max_results=0", "max_results"),
        ("memx:///m.db?max_chars=-1", "max_chars"),
        ("memx:///m.db?timeout=0", "timeout"),
        ("rag://1?project=p&location=l&vector_distance_threshold=nan", "vector_distance_threshold"),
        ("memx:///m.db?embedder", "embedder in the URI has no value"),
        ("memx:///m.db?timeout=soon", "timeout in the URI is not a duration"),
        ("memx:///m.db?write_policy=os.system", "write redact_secrets"),
        ("memx:///m.db?shared=a,,b", "shared in the URI"),
        ("memx:///m.db?backend=mysql", "backend in the URI"),
        ("sqlite:///m.db?backend=rag", "backend in the URI"),
        ("memx://m.db", "names no SQLite file"),
        ("mysql://u:hunter2@localhost/db", "names no SQLite file"),
        ("memory://m.db", "takes no host"),
        ("rag://", "names no corpus"),
        ("sqlite:m.db", "neither a path nor a URI"),
        ("memx:postgresql://u:hunter2@localhost/db", "neither a path nor a URI"),
        ("postgresql:/u:hunter2@localhost/db", "neither a path nor a URI"),
        ("host=localhost password=hunter2", "neither a path nor a URI"),
        ("postgresql://u:a?hunter2=b@localhost/db", "percent-encoded"),
        ("postgresql://u:1?hunter2=b@localhost/db", "A parameter"),
        ("postgresql://localhost/db?password=a&hunter2", "A parameter"),
        (" ", "empty"),
        (None, "empty"),
    ],
)
def test_bad_uri_is_refused_by_cause_and_shows_no_password(uri, message):
    if str(uri).startswith("postgresql://"):
        pytest.importorskip("psycopg")
    with pytest.raises(ConfigurationError, match=message) as caught:
        from_uri(uri)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


_WORDS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1)
_PIECES = ["memx", "sqlite", "rag", "memory", "file", "://", *"/?&=:%+#,@[ 1", "backend", "shared", "timeout"]


@given(path=_WORDS.filter(lambda path: path != ":memory:"), language=_WORDS, count=st.integers(0, 2**63))
def test_what_is_percent_encoded_comes_back_exactly(path, language, count):
    location = parse_uri(f"memx:///{quote(path)}?language={quote(language)}&max_chars={count}")
    assert split_location(location.target) == (path, "")
    assert location.options == {"language": language, "max_chars": count}


@pytest.mark.parametrize("host", ["localhost", "[::1]:5432,[::1]:5433"])
def test_what_libpq_takes_unencoded_reaches_it(host):
    pytest.importorskip("psycopg")
    location = parse_uri(f"postgresql://u:p[a#ß+@{host}/db?application_name=a+b@c&schema=s")
    given = connection_parameters(location.target)
    assert (given["password"], given["application_name"]) == ("p[a#ß+", "a+b@c")


@given(password=_WORDS)
def test_any_encoded_password_reaches_libpq(password):
    pytest.importorskip("psycopg")
    location = parse_uri(f"memx://u:{quote(password, safe='')}@localhost/db?backend=postgresql&schema=s")
    assert connection_parameters(location.target)["password"] == password
    assert repr(location) == "Location(backend='postgresql')"


@settings(max_examples=250)
@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3), max_size=12).map("".join))
def test_any_text_gives_a_service_or_a_configuration_error(uri):
    try:
        assert from_uri(uri).search
    except ConfigurationError as error:
        assert str(error)
    assert not any(Path().iterdir())


def test_every_option_in_the_manual_is_known_to_its_backends():
    page = (Path(__file__).parents[1] / "docs" / "adk-web.md").read_text()
    rows = dict(re.findall(r"^\| ([\w ]+) \| (.*) \|$", page.partition("## Options")[2], re.M))
    for uri, labels in {
        "memory://": ["All", "All but RAG"],
        "sqlite:///m.db": ["All", "All but RAG", "SQLite"],
        "rag://1": ["All", "RAG"],
    }.items():
        names = {name for label in labels for name in re.findall(r"`(\w{4,})[=`]", rows[label])}
        assert len(names) > 10
        for name in names:
            with pytest.raises(ConfigurationError, match=f"{name} in the URI has no value"):
                from_uri(f"{uri}?{name}=")
