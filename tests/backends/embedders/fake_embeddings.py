"""The embedding routes of the Gemini API, Vertex AI, Cohere and OpenAI, at their HTTP boundary."""

import json
import math

from tests.vertex_rag.loopback import LoopbackServer, Reply, failure


def vector_of(text):
    """Not of length 1, and different for each last character."""
    return [3.0, 4.0, float(ord(text[-1]))]


class FakeEmbeddings(LoopbackServer):
    """`faults` are what the next requests meet: an HTTP status, "short" or "zero".

    `quota` is the number of texts that it will still take, as Gemini counts each one of a batch.
    """

    def __init__(self):
        self.requests = []
        self.texts = []
        self.faults = []
        self.quota = math.inf

    def handle(self, method, path, headers, data):
        body = json.loads(data)
        self.requests.append((path, body))
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return failure(fault, f"could not embed {data.decode()}")

        if "gemini-embedding-2" in path and "/locations/" in path and "/locations/global/" not in path:
            return failure(404, "Publisher Model was not found")
        if len(body.get("requests", [None])) > self.quota:
            return failure(429, "You exceeded your current quota")

        def embed(texts, most):
            assert len(texts) <= most
            self.texts += texts
            self.quota -= len(texts)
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
        if "texts" in body:
            vectors = {"float": embed(body["texts"], 96)}
            return Reply({"id": "1", "texts": body["texts"], "embeddings": vectors, "meta": {}})
        rows = [
            {"object": "embedding", "index": index, "embedding": vector}
            for index, vector in enumerate(embed(body["input"], 2_048))
        ]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return Reply({"object": "list", "model": body["model"], "data": rows[::-1], "usage": usage})


def _text(content):
    return "".join(part["text"] for part in content["parts"])
