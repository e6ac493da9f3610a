"""The glue on the Vertex AI RAG service and the real SDK, against a loopback fake of the API."""

from adk_memory_ext import Verdict, forget, load_memory, remember
from tests.adk.chat import Chat, agent, call, results, stored
from tests.vertex_rag.conftest import make_service, one_certificate, rag  # noqa: F401


async def test_tools_tell_the_model_the_truth(make_service):  # noqa: F811
    def forget_found(request):
        parts = [part for content in request.contents for part in content.parts if part.function_response]
        return call("forget", id=parts[-1].function_response.response["memories"][0]["id"])

    service = make_service(
        write_policy=lambda it: Verdict.reject("no") if "pin" in it.text else Verdict.accept()
    )
    calls = [call("remember", text="pin 1"), call("remember", text="Likes tea"), call("forget", id="unknown")]
    root = agent(*calls, call("load_memory", query="tea"), forget_found, "Done")
    root.tools = [load_memory, remember, forget]
    outcomes = [next(iter(result)) for result in results(await Chat(root, service).say("Go"))]
    assert outcomes == ["error", "status", "error", "memories", "status"]
    assert await stored(service) == []
