"""Tool calls, agents' answers and notes, and jobs that are started with the same message each time."""

import json
import logging

import pytest
from google.adk.agents import BaseAgent, SequentialAgent
from google.adk.events import Event
from google.adk.memory import InMemoryMemoryService as AdkInMemory
from google.adk.sessions import Session
from google.adk.tools import FunctionTool, LongRunningFunctionTool
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from adk_memory_ext import (
    ConfigurationError,
    InMemoryMemoryService,
    MemoryPlugin,
    PreloadMemoryTool,
    from_uri,
    preload_memory,
    remember,
    save_to_memory,
)
from adk_memory_ext.adk import plugin
from adk_memory_ext.adk.saving import companion
from adk_memory_ext.ingest.calls import has_failed
from tests.adk.chat import (
    SCOPE,
    Chat,
    agent,
    call,
    entry,
    needs_adk,
    profile,
    prompt_of,
    quotes,
    recalled,
    said,
    seed,
    stored,
    talk,
)

JOB = "Run the nightly job."
FAILED = 'shell({"command": "npm install"}) failed:\n{"exit_code": 1, "stderr": "ERESOLVE"}'
WORKED = 'shell({"command": "npm install --legacy-peer-deps"}) returned:\n{"exit_code": 0}'


def shell(command: str):
    return {"exit_code": 1, "stderr": "ERESOLVE"} if command == "npm install" else {"exit_code": 0}


def refund(order: str):
    raise ConnectionError("the gateway is down")


def worker(*replies, tools=(shell,), **options):
    return agent(*replies, tools=[preload_memory, *tools], after_agent_callback=save_to_memory, **options)


def commands(*lines):
    return [call("shell", command=line) for line in lines]


def result(name, response, call_id=None):
    return types.Part(function_response=types.FunctionResponse(id=call_id, name=name, response=response))


def event(*parts, **fields):
    return Event(author="assistant", content=types.Content(role="model", parts=list(parts)), **fields)


async def request_for(service, text, tool=preload_memory):
    root = agent(tools=[tool])
    await Chat(root, service).say(text, session="later")
    return root.model.requests[0]


async def test_failed_call_comes_with_the_one_that_worked_through_their_request(any_service):
    service = any_service(store_tool_results=True)
    steps = commands("ls", "cat README.md", "npm install", "cat package.json", "node -v")
    steps += commands("npm install --legacy-peer-deps", *(f"touch {name}" for name in "abcdef"))
    await Chat(worker(*steps, "Done."), service).say("Set up the shop repo")
    request = await request_for(service, "set up the other repo too")
    lines = recalled(request)
    assert lines[lines.index(FAILED) + 1] == WORKED
    assert not profile(request)


async def test_call_is_found_through_a_request_that_was_confirmed_first(make_service):
    service = make_service(store_tool_results=True)
    chat = Chat(worker("Shall I go ahead?", *commands("make ship"), "Done."), service)
    await chat.say("Please deploy the website")
    await chat.say("yes")
    assert "make ship" in prompt_of(await request_for(service, "deploy the website again"))


@pytest.mark.parametrize("asked", ["What was that ERESOLVE about?", "why legacy-peer-deps?"])
async def test_either_call_brings_the_other_from_a_later_turn(make_service, asked):
    service = make_service(store_tool_results=True)
    chat = Chat(
        worker(*commands("npm install"), "No luck.", *commands("npm install --legacy-peer-deps"), "Ok."),
        service,
    )
    await chat.say("Set up the shop")
    await chat.say("Please try it another way")
    assert {FAILED, WORKED} <= set(recalled(await request_for(service, asked)))


@pytest.mark.parametrize("is_reported", [companion.REPORTS_EVERY_END, False])
@pytest.mark.parametrize("by", ["callback", "plugin"])
async def test_call_that_raised_is_stored_once_as_failed(make_service, monkeypatch, by, is_reported):
    for module in (companion, plugin):
        monkeypatch.setattr(module, "REPORTS_EVERY_END", is_reported)
    service, step = make_service(store_tool_results=True), call("refund", order="A-7")
    if by == "callback":
        chat = Chat(worker(step, tools=[refund]), service)
    else:
        chat = Chat(agent(step, tools=[refund]), service, MemoryPlugin())
    with pytest.raises(ConnectionError):
        await chat.say("Give me my money back")
    text = 'refund({"order": "A-7"}) failed:\n{"raised": "ConnectionError", "message": "the gateway is down"}'
    assert text in recalled(await request_for(service, "did the refund go through?"))
    await service.add_session_to_memory(await chat.session())
    assert await stored(service) == ["Give me my money back", text]


async def test_call_beside_one_that_raised_is_not_said_to_have_failed():
    service = InMemoryMemoryService(store_tool_results=["shell"])
    both = event(call("shell", "1", command="pay"), call("refund", "2", order="7"))
    await talk(service, both, Event(author="assistant", error_code="KeyError"))
    [text] = await stored(service)
    assert text.startswith('shell({"command": "pay"}) has no known outcome')


async def test_only_the_named_tools_are_stored_each_call_apart_masked_and_with_their_session(any_service):
    service = any_service(store_tool_results=["shell"])
    calls = event(call("shell", command="mysql -pS3cr3tPw"), call("crm"), call("shell", command="ls"))
    results = event(result("shell", {"n": 1}), result("crm", {"n": 2}), result("shell", {}))
    for _ in range(2):
        await talk(service, calls, results)
    assert await stored(service) == [
        'shell({"command": "mysql -p[REDACTED]"}) returned:\n{"n": 1}',
        'shell({"command": "ls"}) returned:\n{}',
    ]
    await service.erase(**SCOPE, session_id="earlier")
    await talk(service, calls, results)
    assert await stored(service) == []


async def test_uri_takes_the_names(tmp_path):
    service = from_uri(f"memx:///{tmp_path}/memory.db?store_tool_results=shell,ci")
    await talk(service, event(result("crm", {"n": 1}), result("ci", {"n": 2})))
    assert await stored(service) == ['ci: {"n": 2}']
    await service.close()


@pytest.mark.parametrize("option", ["shell", [1], None, 1])
def test_bad_list_of_tools_is_refused(option):
    with pytest.raises(ConfigurationError, match="store_tool_results"):
        InMemoryMemoryService(store_tool_results=option)


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_results_as_version_1_1_stored_them_are_not_stored_again(any_service, is_deleted):
    service = any_service(store_tool_results=True)
    calls = event(call("sky", "1", town="Oslo"), call("sea", "2"))
    results = event(result("sky", {"is": "grey"}, "1"), result("sea", {"is": "calm"}, "2"))
    text = 'sky: {"is": "grey"}\nsea: {"is": "calm"}'
    old = said(text, "assistant", id=results.id, timestamp=results.timestamp)
    await service.add_events_to_memory(
        **SCOPE, session_id="s", events=[old], custom_metadata={"source": "tool"}
    )
    assert recalled(await request_for(service, "Was the sea calm?")) == [text]
    if is_deleted:
        await service.delete_memories(**SCOPE, memory_ids=[old.id])
    await talk(service, calls, results, session="s")
    assert await stored(service) == [text] * (not is_deleted)


async def test_result_that_comes_in_a_later_run_has_its_arguments(make_service):
    def export(table: str):
        return {"status": "pending"}

    service = make_service(store_tool_results=True)
    chat = Chat(
        worker(
            call("export", "c1", table="orders"), "Begun.", "Over.", tools=[LongRunningFunctionTool(export)]
        ),
        service,
    )
    await chat.say("Export it")
    await chat.say(types.Content(role="user", parts=[result("export", {"rows": 12}, "c1")]))
    assert (await stored(service))[3] == 'export({"table": "orders"}) returned:\n{"rows": 12}'
    assert len(await stored(service)) == 5


async def test_call_that_waits_for_a_confirmation_has_not_failed():
    service = InMemoryMemoryService(store_tool_results=True)
    tool = FunctionTool(shell, require_confirmation=True)
    await Chat(worker(*commands("ls"), tools=[tool]), service).say("List the files")
    assert await stored(service) == ["List the files"]


@pytest.mark.parametrize(
    ("text", "state"),
    [("List the files", {"memory_mode": "off"}), ("List my files. Please don't remember this.", {})],
)
async def test_calls_of_a_private_exchange_are_not_stored(make_service, text, state):
    service = make_service(store_tool_results=True)
    chat = Chat(worker(*commands("ls"), "Done."), service)
    await chat.say(text, state_delta=state)
    await service.add_session_to_memory(await chat.session())
    assert await stored(service) == []


async def test_rewind_takes_calls_back_and_a_session_is_not_shown_its_own(make_service):
    service = make_service(store_tool_results=True)
    root = worker(commands("npm install", "npm ci"), "Done.", "It did.", "Hello.")
    chat = Chat(root, service)
    events = await chat.say("Install it")
    await chat.say("Did npm ci work?")
    assert not recalled(root.model.requests[-1]) and len(await stored(service)) == 6
    await chat.rewind(events)
    await chat.say("hi")
    assert await stored(service) == ["hi", "Hello."]


@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: {"result": json.dumps(value)}])
async def test_of_a_large_result_the_fields_that_are_asked_about_are_shown(make_service, wrap):
    staff = [
        {
            "name": f"Person{at}",
            "bio": "Joined long ago. " * 9,
            "desk": {"floor": at % 7, "phone": f"x{at + 1000}"},
        }
        for at in range(300)
    ]
    service = make_service(store_tool_results=True)
    await talk(service, event(call("staff", site="Leeds")), event(result("staff", wrap({"people": staff}))))
    [text] = recalled(await request_for(service, "What is the phone of Person217?"))
    assert text.startswith('staff({"site": "Leeds"}) returned:') and text.endswith("…")
    assert "x1217" in text and "Person217" in text and len(text) < 600


@pytest.mark.parametrize("lines", [300, 30_000])
async def test_of_a_long_log_the_lines_that_are_asked_about_are_shown(lines):
    log = [f"test_{at} passed" for at in range(lines)]
    log[200] = "Segfault in libwebp"
    service = InMemoryMemoryService(store_tool_results=True)
    await talk(service, event(call("ci")), event(result("ci", {"exit_code": 2, "log": "\n".join(log)})))
    [text] = recalled(await request_for(service, "Where was that segfault?"))
    assert text.startswith("ci() failed:") and "Segfault in libwebp" in text and len(text) < 600


def test_failures_are_told_from_results():
    failures = [
        {"error": "x"},
        {"ok": False},
        {"returncode": 2},
        {"status_code": 503},
        {"result": "Error: no"},
    ]
    results = [
        {"error": None},
        {"success": True},
        {"exit_code": 0},
        {"status_code": 204},
        {"result": "Errors: 0"},
    ]
    assert all(map(has_failed, failures)) and not any(map(has_failed, results))


async def night(service, number, *, text=JOB, notes=(), session=None):
    scanner = agent(f"Host h{number} has an open port.", name="scanner")
    scan = agent(
        call("scanner", request="Scan"), f"Scan {number} is over.", name="scan", tools=[AgentTool(scanner)]
    )
    filler = "All the other checks went as they usually go. " * 12
    report = agent(
        *notes, f"{filler}Disk d{number} is full.", name="report", tools=[preload_memory, remember]
    )
    root = SequentialAgent(name="job", sub_agents=[scan, report], after_agent_callback=save_to_memory)
    await Chat(root, service).say(text, session=session or f"night{number}")
    return report.model.requests[0]


@pytest.mark.parametrize(
    "text", [JOB, "Gibt es neue Störungen?", f"{JOB} {'Check each host in turn. ' * 120}"]
)
async def test_job_is_shown_what_its_last_runs_found_newest_first(any_service, text):
    service = any_service()
    await talk(service, said("Run the weekly job."), said("The weekly job found a leak.", "other"))
    for number in range(1, 6):
        request = await night(service, number, text=text)
    found = [quote for quote in quotes(request) if quote.get("earlier_run")]
    assert [quote["text"].rpartition("go. ")[2] for quote in found[:6]] == [
        *("Disk d4 is full.", "Scan 4 is over.", "Host h4 has an open port."),
        *("Disk d3 is full.", "Scan 3 is over.", "Host h3 has an open port."),
    ]
    assert found[2]["author"] == "scanner" and found[0]["text"].count("usually") == 12


@needs_adk((2, 2), "has no workflows whose runs a plugin hears of")
@pytest.mark.parametrize("by", ["callback", "plugin"])
async def test_later_node_of_a_workflow_is_shown_the_earlier_runs_alone(make_service, by):
    from google.adk.workflow import Workflow

    service = make_service()
    options, plugins = (
        ({"after_agent_callback": save_to_memory}, []) if by == "callback" else ({}, [MemoryPlugin()])
    )
    for number in (1, 2):
        scanner = AgentTool(agent(f"Port {number}", name="scanner"))
        scan = agent(
            call("scanner", request="Scan"), f"Scan {number}", name="scan", tools=[scanner], **options
        )
        report = agent(f"Disk {number}", name="report", tools=[preload_memory], **options)
        job = Workflow(name="job", edges=[("START", scan, report)])
        await Chat(job, service, *plugins).say(JOB, session=f"night{number}")
    found = [each["text"] for each in quotes(report.model.requests[0]) if each.get("earlier_run")]
    assert found == ["Disk 1", "Scan 1", "Port 1"]


async def test_agent_inside_an_agent_tool_is_shown_the_earlier_runs():
    service = InMemoryMemoryService()
    for number in (1, 2):
        writer = agent(f"Disk {number}", name="writer", tools=[preload_memory])
        root = worker(call("writer", request="Write it up"), f"Sent {number}", tools=[AgentTool(writer)])
        await Chat(root, service).say(JOB, session=f"night{number}")
    found = [each["text"] for each in quotes(writer.model.requests[0]) if each.get("earlier_run")]
    assert found == ["Sent 1", "Disk 1"]


async def test_agents_answer_is_saved_from_a_plain_session_too(make_service):
    service, helper = make_service(), AgentTool(agent("Port 23 is open.", name="scanner"))
    chat = Chat(agent(call("scanner", request="Scan"), "Done.", tools=[preload_memory, helper]), service)
    await chat.say(JOB)
    session = Session.model_validate_json((await chat.session()).model_dump_json())
    await service.add_session_to_memory(session)
    assert await stored(service) == [JOB, "Port 23 is open.", "Done."]


async def test_what_a_job_remembers_is_its_note_and_not_in_the_profile(make_service):
    service = make_service()
    await night(service, 1, notes=[call("remember", text="The mirror in Oslo is slow.")])
    for number in range(2, 8):
        request = await night(service, number)
    assert not profile(request) and "user's profile" not in prompt_of(request)
    assert [each["text"] for each in quotes(request) if each.get("noted_by") == "report"] == [
        "The mirror in Oslo is slow."
    ]


async def test_note_is_found_by_its_words_and_a_fact_stays_in_the_profile(make_service):
    service = make_service()
    fact, note = "The user is allergic to nuts.", "The staging mirror is slow."
    steps = call("remember", text=fact), call("remember", text=note, kind="note"), "Noted."
    await Chat(worker(*steps, tools=[remember]), service).say("I'm allergic to nuts.")
    request = await request_for(service, "Which mirror should we use?")
    assert fact in profile(request) and note not in profile(request)
    assert quotes(request)[-1]["text"] == note and quotes(request)[-1]["noted_by"] == "assistant"


async def test_what_the_user_told_comes_before_an_earlier_reply_to_the_same_message(make_service):
    service, asked = make_service(), "Order a taxi to my office."
    await talk(service, said(asked), said("A taxi is on its way to Mill Lane.", "assistant"), session="a")
    await talk(service, "My office is now on Quay Street.", session="b")
    hits = await service.search(**SCOPE, query=asked, why=True)
    assert [hit.from_run for hit in hits] == [False, False, True]
    assert "Quay Street" in hits[1].memory.content.parts[0].text
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


async def test_another_packages_service_gets_the_answers_and_one_warning(caplog):
    service = AdkInMemory()
    for number in range(1, 4):
        await night(service, number)
    assert len([each for each in caplog.records if "earlier runs" in each.message]) == 1
    request = await request_for(service, JOB, PreloadMemoryTool(query=lambda _: "port"))
    assert {(each["author"], each["text"]) for each in quotes(request)} == {
        ("scanner", f"Host h{number} has an open port.") for number in range(1, 4)
    }


async def test_query_chooses_what_is_searched_for(make_service, caplog):
    async def by_user(context):
        return f"ticket of {context.user_id}"

    service = make_service()
    await talk(service, said("The ticket is about a printer.", "bot"))
    await talk(service, said("The invoice is paid.", "bot"), session="other")

    async def shown(query):
        return recalled(await request_for(service, "Check the invoice", PreloadMemoryTool(query=query)))

    assert await shown(by_user) == ["The ticket is about a printer."]
    assert await shown(lambda _: None) == ["The invoice is paid."]
    assert await shown(lambda _: "") == []
    assert not [each for each in caplog.records if each.levelno == logging.ERROR]
    assert await shown(lambda _: 7) == ["The invoice is paid."]
    assert "query did not return a string" in caplog.text
    with pytest.raises(ConfigurationError, match="query"):
        PreloadMemoryTool(query="ticket")


APOLOGY = "We are truly sorry about your refund and the trouble that it has caused you. "
STEPS = "".join(
    f"\n{at}. Open the refund page and look at the part that is shown there." for at in range(1, 13)
)


@pytest.mark.parametrize(
    "filler", [APOLOGY * 6, APOLOGY * 30, STEPS + "\n"], ids=["long", "passages", "list"]
)
@pytest.mark.parametrize(
    "promise",
    [
        "Your refund is RF-5521, for $649.",
        "Quote QXJZPL if you call.",
        "$5 goes back to your card.",
        "It will be with you next Friday.",
        "Ihre Vorgangsnummer lautet 88214.",
    ],
)
async def test_excerpt_of_a_reply_has_whole_sentences_and_what_was_promised(filler, promise):
    service = InMemoryMemoryService()
    reply = f"{filler}{promise} Thank you for bearing with us."
    await talk(service, said("I want a refund for my broken blender."), said(reply, "assistant"))
    [text] = [
        each
        for each in recalled(await request_for(service, "any news on my refund?"))
        if "blender" not in each
    ]
    assert promise in text and len(text) < 600
    assert all(
        piece.strip() in reply and piece.strip()[-1] == "." for piece in text.split("…") if piece.strip()
    )


async def test_projects_own_value_is_said_to_win_over_a_general_one():
    service, root = InMemoryMemoryService(), agent(tools=[preload_memory])
    general, own = (entry(f"The database is {name}.", key="database") for name in ("Oracle", "MySQL"))
    own.custom_metadata["namespace"] = "shop"
    await seed(service, own, general)
    for project in ("shop", "blog"):
        await Chat(root, service).say("Which database?", state_delta={"memory_namespace": project})
    assert ["wins over" in prompt_of(request) for request in root.model.requests] == [True, False]


class Relay(BaseAgent):
    """Passes on another framework's calls and results, some at each run. ADK gives these no ids."""

    runs: list

    async def _run_async_impl(self, context):
        for part in self.runs.pop(0):
            yield Event(
                author=self.name, invocation_id=context.invocation_id, content=types.ModelContent(part)
            )


@pytest.mark.parametrize("has_ids", [False, True], ids=["calls without ids", "calls with ids"])
@pytest.mark.parametrize("runs", ["A aB b", "AaB b", "AB a b", "A a a B b"])
async def test_a_result_with_no_id_has_its_own_calls_arguments_in_any_save(has_ids, runs):
    def part(letter):
        if letter.isupper():
            return call("book", letter if has_ids else None, seat=letter)
        return types.Part.from_function_response(name="book", response={"got": letter})

    service = InMemoryMemoryService(store_tool_results=True)
    chat = Chat(
        Relay(name="relay", runs=[[*map(part, run)] for run in runs.split()]), service, MemoryPlugin()
    )
    for _ in runs.split():
        await chat.say(JOB)
    assert [each for each in await stored(service) if each != JOB] == [
        f'book({{"seat": "{each.upper()}"}}) returned:\n{{"got": "{each}"}}'
        for each in runs
        if each.islower()
    ]
