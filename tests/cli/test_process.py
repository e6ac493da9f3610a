"""What only a real process shows: imports, pipes, signals and terminals."""

import io
import json
import os
import signal
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import pytest

from adk_memory_ext.cli import group

COMMAND = [sys.executable, "-m", "adk_memory_ext.cli"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
LINES = "".join(
    json.dumps({"app_name": "a", "user_id": "u", "text": f"{n} " + "x" * 999}) for n in range(400)
)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def test_help_loads_nothing_heavy():
    program = """
import contextlib, sys
from adk_memory_ext.cli import group, main
for arguments in [[], ["--help"], ["--version"], *([name, "--help"] for name in group.commands)]:
    with contextlib.suppress(SystemExit):
        main(arguments)
heavy = ("google.adk", "google.genai", "numpy", "pydantic", "rich", "adk_memory_ext.backends")
sys.exit(", ".join(name for name in heavy if name in sys.modules) or 0)
"""
    result = subprocess.run([sys.executable, "-c", program], text=True, **PIPES)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("Usage: adk-memory") == 2 + len(group.commands)


def test_closed_pipe_is_quiet(run):
    Path("in.jsonl").write_text(LINES)
    run("import", "memory.db", "in.jsonl", "--create")
    with subprocess.Popen([*COMMAND, "export", "memory.db"], **PIPES) as process:
        assert b"format" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


@posix
def test_ctrl_c_is_quiet_and_stores_nothing(run):
    with subprocess.Popen(
        [*COMMAND, "import", "memory.db", "-", "--create"], stdin=subprocess.PIPE, **PIPES
    ) as process:
        process.stdin.write(
            LINES.encode()
        )  # More than a pipe holds, so the import has begun when this returns.
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGINT, b"")
    assert not any(Path().iterdir())


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_bar_goes_to_a_terminal_and_not_into_the_result(run, monkeypatch):
    Path("in.jsonl").write_text(LINES)
    monkeypatch.setenv("TERM", "xterm")
    with redirect_stderr(Terminal()) as screen:
        assert run("import", "memory.db", "in.jsonl", "--create", "--json").json["stored"] == 400
    assert "400/400" in screen.getvalue()
