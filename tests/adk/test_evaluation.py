"""ADK's evaluation runs an agent on our service, with seeded memories."""

import json
import subprocess
import sys

import pytest
from google.adk.evaluation.eval_set import EvalSet
from google.adk.evaluation.evaluation_generator import EvaluationGenerator

from adk_memory_ext import ConfigurationError, InMemoryMemoryService
from adk_memory_ext.adk.evaluation import use_in_evals
from tests.adk.chat import APP, USER, talk

pytestmark = pytest.mark.filterwarnings("ignore")

AGENT = """
import json
from google.adk.agents import Agent
from adk_memory_ext import preload_memory, save_to_memory
from adk_memory_ext.testing import ScriptedModel

def recite(request):
    lines = request.contents[0].parts[0].text.splitlines()
    return " ".join(json.loads(line)["text"] for line in lines if line.startswith("{")) or "No idea"

model = ScriptedModel(replies=[recite] * 9)
root_agent = Agent(name="assistant", model=model, tools=[preload_memory], after_agent_callback=save_to_memory)
"""
SEEDING = """
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.adk.evaluation import use_in_evals

async def seeded():
    memory = InMemoryMemoryService()
    fact = MemoryEntry(content=types.UserContent("The boiler is a Vaillant"))
    await memory.add_memory(app_name="app", user_id="kim", memories=[fact])
    return memory

use_in_evals(seeded)
"""


def case(question, answer):
    turn = {
        "user_content": {"role": "user", "parts": [{"text": question}]},
        "final_response": {"role": "model", "parts": [{"text": answer}]},
    }
    return {"eval_id": answer, "conversation": [turn], "session_input": {"app_name": APP, "user_id": USER}}


def write_agent(folder, source):
    folder.mkdir()
    (folder / "__init__.py").write_text("from . import agent\n")
    (folder / "agent.py").write_text(source)


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Runs questions as the cases of one evaluation."""
    write_agent(tmp_path / tmp_path.name, AGENT)
    monkeypatch.syspath_prepend(tmp_path)

    async def run(*questions):
        cases = EvalSet(eval_set_id="recall", eval_cases=[case(each, each) for each in questions])
        results = await EvaluationGenerator.generate_responses(cases, tmp_path.name, repeat_num=1)
        return [result.responses[0][0].final_response.parts[0].text for result in results]

    return run


async def seeded():
    await talk(service := InMemoryMemoryService(), "The boiler is a Vaillant")
    return service


async def test_each_case_runs_on_its_own_seeded_service_until_the_block_ends(answers):
    with use_in_evals(seeded):
        found = await answers("Which boiler is it?", "The locker is number 41", "Which locker is it?")
    assert found == ["The boiler is a Vaillant", "No idea", "No idea"]
    assert await answers("Which boiler is it?") == ["No idea"]


async def test_function_that_returns_no_service_fails_the_evaluation_by_name(answers):
    with use_in_evals(lambda: None), pytest.raises(ConfigurationError, match="make_service"):
        await answers("Which boiler is it?")
    with pytest.raises(ConfigurationError, match="make_service"):
        use_in_evals(InMemoryMemoryService())


def test_adk_eval_passes_a_recall_case(tmp_path):
    pytest.importorskip("rouge_score", reason="adk eval needs google-adk[eval]")
    write_agent(tmp_path / APP, AGENT + SEEDING)
    cases = {"eval_set_id": "recall", "eval_cases": [case("Which boiler is it?", "The boiler is a Vaillant")]}
    (tmp_path / "recall.evalset.json").write_text(json.dumps(cases))
    command = [sys.executable, "-m", "google.adk.cli", "eval", APP, "recall.evalset.json"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "Tests passed: 1" in run.stdout and "Tests failed: 0" in run.stdout, run.stderr
