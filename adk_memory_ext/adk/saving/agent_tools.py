"""An event does not tell an `AgentTool`'s answer from any other result, so it is marked."""

from collections.abc import Iterator

from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event
from google.adk.tools.agent_tool import AgentTool

from ...ingest.calls import AGENT_TOOLS


def mark_answers(event: Event, invocation: InvocationContext) -> None:
    if results := {result.name for result in event.get_function_responses()}:
        root = getattr(invocation.agent, "root_agent", invocation.agent)
        if names := results.intersection(_agent_tools(root)):
            event.custom_metadata = {**(event.custom_metadata or {}), AGENT_TOOLS: sorted(map(str, names))}


def _agent_tools(agent: object) -> Iterator[str]:
    """A sub-agent that is called as a tool is left out, as it speaks in the session itself."""
    for tool in getattr(agent, "tools", ()):
        if isinstance(tool, AgentTool) and tool.agent.parent_agent is not agent:
            yield tool.name
    for child in getattr(agent, "sub_agents", ()):
        yield from _agent_tools(child)
