"""Every sample runs offline as a script, and loads and answers in `adk web`."""

import importlib
import logging
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from adk_memory_ext.adk.compat import ADK_VERSION
from tests.servers import client_of, say

SAMPLES = Path(__file__).parents[1] / "samples"
NAMES = sorted(path.parent.name for path in SAMPLES.glob("*/agent.py"))
SETTINGS = ["GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"]
SETTINGS += ["RAG_CORPUS", "AGENT_ENGINE_ID", "MEMORY_DB"]


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    """A copy of the samples without anyone's `.env`, in a process that has no key and forgets them after."""
    folder = tmp_path / "samples"
    shutil.copytree(SAMPLES, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.db*"))
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(folder)
    logger = logging.getLogger("google_adk")
    level = logger.level
    yield folder
    logger.setLevel(level)
    for name in list(sys.modules):
        if name.partition(".")[0] in (*NAMES, "console", "stand_in"):
            del sys.modules[name]


@pytest.fixture
def run(samples, capsys, caplog):
    def run(name):
        runpy.run_path(str(samples / name / "main.py"), run_name="__main__")
        assert not [record for record in caplog.records if record.name.startswith("adk_memory_ext")]
        return capsys.readouterr().out

    return run


def answers(output):
    """The agent's replies, by session."""
    sessions = [re.findall(r"agent: \[stand-in\] (.*)", part) for part in output.split("\n\n")]
    return [session for session in sessions if session]


@pytest.mark.downloads
def test_quickstart_recalls_in_a_second_process_and_leaves_nothing_behind(samples):
    pytest.importorskip("fastembed")
    done = subprocess.run([sys.executable, samples / "quickstart/main.py"], capture_output=True, text=True)
    assert done.returncode == 0
    assert "keyword" not in done.stdout + done.stderr
    assert len(set(re.findall(r"Process (\d+)", done.stdout)) - {str(os.getpid())}) == 2
    assert answers(done.stdout)[1:] == [
        [
            'I recall: "I\'m a paramedic."',
            'I recall: "The boiler\'s warranty runs until 2029."',
            'I recall: "Traded: BUY NVDA $1,000.00"',
        ],
        ["I recall nothing."] * 2,
    ]
    assert not list(Path.cwd().rglob("*.db"))


def test_quickstart_runs_by_keyword_with_no_network_and_says_so(samples, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "FASTEMBED_CACHE_PATH": str(tmp_path), "HF_HOME": str(tmp_path)}
    command = [sys.executable, samples / "quickstart/main.py"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | offline)
    assert done.returncode == 0
    assert "by keyword" in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    job, _, trade = answers(done.stdout)[1]
    assert "paramedic" in job and "NVDA" in trade


def test_trip_planner_preloads_loads_and_replaces_a_fact(run):
    airport, where, budget = answers(run("trip_planner"))[-1]
    assert "Kyoto" in where and "Lima" in airport and "$150" in budget


def test_trading_agent_adds_up_corrects_and_recalls_filled_orders_until_they_expire(run):
    _, (trades, shares), (corrected, deleted, total), expired = answers(run("trading_agent"))
    assert re.findall(r"Traded: (\w+ \w+)", trades) == ["SELL NVDA", "BUY AMD", "BUY NVDA"]
    assert '"NVDA": 6.0' in shares and '"AMD": 5.0' in shares
    assert '"corrected": true' in corrected and '"deleted": true' in deleted
    assert '"count": 1, "totals": {"amount_usd": {"sum": 1000.1,' in total
    assert expired[0] == "I recall nothing." and "NVDA" not in expired[1]


def test_support_agent_shares_articles_but_not_what_it_distilled(run):
    output = run("support_agent")
    _, (first,), (second,) = answers(output)
    assert "semantic: The user has an X200 router." in output
    assert "5 working days" in first and "prefers short answers" in first
    assert "5 working days" in second and "prefers" not in second


def test_coding_agent_fails_once_and_then_runs_what_worked(run):
    _, first, later = (re.findall(r"'command': '(.*)'", part) for part in run("coding_agent").split("\n\n"))
    assert first == ["npm install", "npm install --legacy-peer-deps"]
    assert later == ["npm install --legacy-peer-deps"]


def test_nightly_job_reports_each_alert_once(run):
    assert [reply for (reply,) in answers(run("nightly_job"))] == [
        "New: db-2 has 4% of its disk left.",
        "New: the certificate of shop.example.com is about to expire.",
        "Nothing new.",
        "New: the backup of db-1 failed.",
    ]


def test_any_backend_keeps_its_records_in_the_file_that_is_named(run, monkeypatch):
    monkeypatch.setenv("MEMORY_DB", "kept.db")
    counts = [answers(run("any_backend"))[-1][0].count("Traded: BUY NVDA") for _ in range(2)]
    assert counts == [1, 2]


@pytest.mark.parametrize(
    ("setting", "service"),
    [("RAG_CORPUS", "VertexAiRagMemoryService"), ("AGENT_ENGINE_ID", "VertexAiMemoryBankService")],
)
def test_any_backend_picks_a_cloud_service_from_the_environment(monkeypatch, tmp_path, setting, service):
    pytest.importorskip("agentplatform")
    for name, value in (
        (setting, "123"),
        ("GOOGLE_CLOUD_PROJECT", "p"),
        ("GOOGLE_CLOUD_LOCATION", "us-east4"),
    ):
        monkeypatch.setenv(name, value)
    assert type(importlib.import_module("any_backend.main").memory_service(tmp_path)).__name__ == service


@pytest.mark.parametrize("name", NAMES)
def test_sample_uses_gemini_when_a_key_is_set(monkeypatch, name):
    monkeypatch.setenv("GOOGLE_API_KEY", "dummy")
    assert importlib.import_module(f"{name}.agent").root_agent.model.startswith("gemini")


@pytest.fixture
def web(samples, tmp_path):
    """A client of a real `adk web`. Its home is empty, so it has no consent to send telemetry."""
    command = [sys.executable, "-m", "google.adk.cli", "web", samples, "--port=0", "--no-reload"]
    command.append("--memory_service_uri=memx:///memory.db")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    server = subprocess.Popen(command, env={**os.environ, "HOME": str(tmp_path)}, text=True, **pipes)
    with client_of(server) as client:
        yield client


def test_samples_load_and_remember_in_adk_web(web, tmp_path):
    assert web.get("/list-apps").json() == NAMES
    for name in NAMES:
        for page in ("build_graph", "build_graph_image") if ADK_VERSION >= (2, 0) else ():
            assert web.get(f"/dev/apps/{name}/{page}").status_code == 200
        say(web, name, "alice", "My cat is called Miso.")
        assert "Miso" in say(web, name, "alice", "What is my cat called?")
    assert list(tmp_path.rglob("memory.db"))
