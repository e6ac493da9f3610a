"""Runs the basic contract on ADK's own services, and checks the table in the docs against the result."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from google.adk import __version__
from packaging.version import Version

PAGE = Path(__file__).parents[1] / "docs" / "testing.md"
SUITE = """
import pytest, pytest_asyncio
from google.adk.memory import InMemoryMemoryService, SqliteMemoryService
from adk_memory_ext.testing import BasicServiceContract

class TestInMemory(BasicServiceContract):
    @pytest.fixture
    def service(self):
        return InMemoryMemoryService()

class TestSqlite(BasicServiceContract):
    @pytest_asyncio.fixture
    async def service(self, tmp_path):
        yield (service := SqliteMemoryService(tmp_path / "memory.db"))
        await service.close()
"""


def test_docs_say_what_adks_services_pass(tmp_path):
    described = re.search(r"google-adk ([\d.]*\d)", PAGE.read_text())[1]
    if Version(__version__) < Version(described):
        pytest.skip("the table describes a later ADK")
    (tmp_path / "test_adk.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-v", "--tb=no"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    results = re.findall(r"::Test(\w+)::test_(\w+)\S* (PASSED|FAILED)", output)
    failed = {(service, name) for service, name, result in results if result == "FAILED"}
    table = [
        f"| {name.replace('_', ' ')} | "
        + " | ".join("no" if (service, name) in failed else "yes" for service in ("InMemory", "Sqlite"))
        + " |"
        for name in dict.fromkeys(name for _, name, result in results)
        if any(name == each for _, each in failed)
    ]
    assert table
    assert PAGE.read_text().endswith("\n".join(["|---|---|---|", *table, ""]))
