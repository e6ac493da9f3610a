"""The embedding routes of the Gemini API, Vertex AI and OpenAI, at their HTTP boundary."""

import json

from tests.vertex_rag.loopback import LoopbackServer, Reply, failure


def vector_of(text):
    """Not of length 1, and different for each last character."""
    return [3.0, 4.0, float(ord(text[-1]))]


class FakeEmbeddings(LoopbackServer):
    """`faults` are what the next requests meet: an HTTP status, "short" or "zero"."""

    def __init__(self):
        self.requests = []
        self.texts = []
        self.faults = []

    def handle(self, method, path, headers, data):
        body = json.loads(data)
        self.requests.append((path, body))
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return failure(fault, f"could not embed {data.decode()}")

        def embed(texts, most):
            assert len(texts) <= most
            self.texts += texts
            vectors = [[0.0] * 3 if fault == "zero" else vector_of(text) for text in texts]
            return vectors[1:] if fault == "short" else vectors

        if path.endswith(":batchEmbedContents"):
            vectors = embed([_text(request["content"]) for request in body["requests"]], 100)
            return Reply({"embeddings": [{"values": vector} for vector in vectors]})
        if path.endswith(":embedContent"):
            return Reply({"embedding": {"values": embed([_text(body["content"])], 1)[0]}})
        if path.endswith(":predict"):
            vectors = embed([instance["content"] for instance in body["instances"]], 1)
            return Reply({"predictions": [{"embeddings": {"values": vector}} for vector in vectors]})
        rows = [
            {"object": "embedding", "index": index, "embedding": vector}
            for index, vector in enumerate(embed(body["input"], 2_048))
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return Reply({"object": "list", "model": body["model"], "data": rows[::-1], "usage": usage})


def _text(content):
    return "".join(part["text"] for part in content["parts"])
