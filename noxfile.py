"""The checks that CI runs. `nox -l` lists them."""

import os
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "types", "tests", "oldest_adk", "packaging"]

ROOT = Path(__file__).parent
EVERYTHING = ".[dev,local,postgres,vertex,qdrant,chroma,pinecone,litellm]"
OLDEST_ADK = "google-adk==2.13.0"
os.environ.update(NO_GCE_CHECK="true", HF_HUB_DISABLE_TELEMETRY="1", ANONYMIZED_TELEMETRY="False")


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
    session.install("-e", EVERYTHING, "mypy")
    session.run("mypy")


@nox.session
def tests(session):
    """Every test, with every backend and the newest ADK."""
    session.install("-e", EVERYTHING)
    session.run("pytest", *(session.posargs or ["-n", "auto"]))


@nox.session
def oldest_adk(session):
    """The oldest supported ADK, with no optional backend."""
    session.install("-e", ".[dev]", OLDEST_ADK)
    session.run("pytest", *(session.posargs or ["-n", "auto", "--ignore=tests/faults"]), env={"CI": None})


@nox.session(python=["3.11", "3.12", "3.13"])
def pythons(session):
    """`tests`, on each supported Python."""
    tests(session)


@nox.session
@nox.parametrize("source", ["wheel", "git"])
def packaging(session, source):
    """Installs with no extras, and runs the quickstart outside the checkout."""
    folder = Path(session.create_tmp()).absolute()
    shutil.rmtree(folder)
    shutil.copytree(
        ROOT / "samples", folder / "samples", ignore=shutil.ignore_patterns("*.db*", ".adk", ".env")
    )
    if source == "wheel":
        session.install("build")
        session.run("python", "-m", "build", "--outdir", str(folder), silent=True)
        session.install(str(next(folder.glob("*.whl"))))
    else:
        session.install(f"adk-memory-ext @ git+{ROOT.as_uri()}")
    session.chdir(folder)
    session.run("python", "samples/quickstart/main.py", env={"GOOGLE_API_KEY": None, "GEMINI_API_KEY": None})
    session.run("adk-memory", "--help", silent=True)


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
