"""The checks that CI runs. `nox -l` lists them."""

import os
import re
import shutil
import zipfile
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "types", "weights_are_current", "tests", "lowest", "packaging", "quickstart"]

ROOT = Path(__file__).parent
BACKENDS = ["local", "postgres", "qdrant", "chroma", "pinecone", "litellm", "mcp", "pdf"]
EVERYTHING = f".[dev,vertex,{','.join(BACKENDS)}]"
# These tests have no contact with ADK's runtime, and the releases to either side of 2.2 run them.
APART_FROM_ADK = [
    *("backends", "cli", "documents", "index", "language", "ledger", "model", "released", "runtime"),
    *("search", "service", "transfer", "vectors", "test_contracts.py", "test_public_api.py", "test_uri.py"),
]
COVERAGE = ["--cov=adk_memory_ext", "--cov-report=term:skip-covered", "--no-cov-on-fail"]
NO_KEYS = {"GOOGLE_API_KEY": None, "GEMINI_API_KEY": None}
os.environ.update(NO_GCE_CHECK="true", HF_HUB_DISABLE_TELEMETRY="1", ANONYMIZED_TELEMETRY="False")
# Containers often set this, and uv installs no bytecode, so each process of a test would compile ADK anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@nox.session
def lint(session):
    """Ruff on all code, and the rule that imports point down only."""
    session.install("ruff", "import-linter")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache")


@nox.session
def types(session):
    """Strict mypy on the package."""
    session.install("-e", EVERYTHING, "mypy", "types-cachetools", "types-python-dateutil", "types-PyYAML")
    session.run("mypy")


@nox.session
def weights(session, *options):
    """Fits the reader's weights on its examples."""
    session.install("-e", ".", "scikit-learn==1.9.1")  # Another release may round otherwise.
    session.run("python", "-m", "adk_memory_ext.language.fit", *options)


@nox.session
def weights_are_current(session):
    """The examples give the weights that are shipped."""
    weights(session, "--check")


@nox.session
def tests(session):
    """Every test, with every backend and the newest ADK."""
    session.install("-e", EVERYTHING)
    session.run("pytest", *(session.posargs or ["-n", "auto"]))


@nox.session
def coverage(session):
    """`tests`, with its coverage. It takes half as long again, so CI leaves it out."""
    session.install("-e", EVERYTHING, "pytest-cov")
    session.run("pytest", "-n", "auto", *COVERAGE)


@nox.session(venv_backend="uv")
@nox.parametrize(
    ("adk", "extras", "left_out"),
    [
        # ADK 1.x pins an older Vertex SDK than the `vertex` extra needs.
        nox.param("1.40.0", BACKENDS, ["vertex_rag", "released/test_rag_corpus.py"], id="adk-1.40"),
        nox.param("2.2.0", ["vertex", "pdf"], APART_FROM_ADK, id="adk-2.2"),
    ],
)
def lowest(session, adk, extras, left_out):
    """An old ADK, with each direct dependency at the lowest version that it and pyproject.toml allow."""
    declared = ["-r", "pyproject.toml", *(f"--extra={name}" for name in ["testing", *extras])]
    session.install("--resolution=lowest-direct", *declared, f"google-adk=={adk}")
    session.install("-e", ".[dev]")  # This adds the test tools, and keeps what is installed.
    ignored = [f"--ignore=tests/{path}" for path in ["faults", *left_out]]
    # What runs on each store runs on SQLite alone, but for the store's contract, which tries the oldest psycopg.
    chosen = [
        "-m",
        "not downloads and not browser",
        "-k",
        "not (postgres or [memory or vertex_rag_1_1) or TestStore",
    ]
    whole = ["-n", "auto", *ignored]
    session.run("pytest", *chosen, *(session.posargs or whole), env={"CI": None})


@nox.session(python=["3.11", "3.12", "3.13"])
def pythons(session):
    """`tests`, on each supported Python."""
    tests(session)


@nox.session
def packaging(session):
    """The wheel holds every file of the package, and works with no extras outside the checkout."""
    folder = _empty_folder(session)
    session.install("build")
    session.run("python", "-m", "build", "--outdir", str(folder), silent=True)
    [wheel] = folder.glob("*.whl")
    files = {
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / "adk_memory_ext").rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with zipfile.ZipFile(wheel) as archive:
        if missing := files - set(archive.namelist()):
            session.error(f"The wheel lacks {', '.join(sorted(missing))}")
    session.install(str(wheel))
    session.chdir(folder)
    ann = ["--app", "app", "--user", "ann"]
    session.run("adk-memory", "add", "memory.db", "I keep bees", *ann, "--create", silent=True)
    if "I keep bees" not in session.run("adk-memory", "search", "memory.db", "bees", *ann, silent=True):
        session.error("The installed command did not find what it had stored")


@nox.session(venv_backend="none")
def quickstart(session):
    """The README's first command, as it is written, in a clone of the last commit."""
    clone = _empty_folder(session)
    session.run("git", "clone", "--quiet", str(ROOT), str(clone))
    session.chdir(clone)
    command = re.search(r"```sh\n(.*)", (clone / "README.md").read_text())[1]
    session.run("bash", "-c", command, env=NO_KEYS | {"PIP_QUIET": "1"})


@nox.session
def soak(session):
    """The fault tests, at length."""
    session.install("-e", ".[dev,postgres]")
    session.run("pytest", "tests/faults", *session.posargs, env={"ADK_MEMORY_SOAK": "1"})


@nox.session
def reranker(session):
    """The real cross-encoder, which needs PyTorch."""
    session.install("-e", ".[dev,rerank]")
    session.run("pytest", "tests/search", "-k", "cross_encoder")


def _empty_folder(session):
    folder = session.cache_dir.absolute() / session.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder
