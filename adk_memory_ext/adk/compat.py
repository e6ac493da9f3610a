"""Every use of ADK's private API, so that a new release of ADK can break only this module."""

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.models.llm_request import LlmRequest
from google.adk.tools._forwarding_artifact_service import ForwardingArtifactService
from google.genai import types


def caller_of(invocation: InvocationContext) -> Context | None:
    """The context of the `AgentTool` call that this invocation runs inside, if it runs inside one."""
    # `_parent_invocation_id` is set only when plugins are shared, and does not lead to the caller.
    artifacts = invocation.artifact_service
    return artifacts.tool_context if isinstance(artifacts, ForwardingArtifactService) else None


def insert_before_turn(request: LlmRequest, text: str) -> None:
    """Adds text to this request alone, after the prefix that a prompt cache can reuse."""
    request._insert_transient_user_content([types.Content(role="user", parts=[types.Part(text=text)])])
