"""Vertex AI RAG at its HTTP boundary. Where the service's behaviour is not published, the fake is harsh."""

import itertools
import json
import math
import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from google.oauth2.credentials import Credentials

from adk_memory_ext.model.memory import Memory
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.vertex_rag.batches import Sent, of_memories
from tests.vertex_rag.loopback import LoopbackServer, Reply, failure

LOCATION = "projects/demo/locations/us-central1"
CORPUS = f"{LOCATION}/ragCorpora/42"
CAP = 100
MANAGEMENT = ("upload", "list", "delete", "operation")

# The fake's "embedding" is a bag of words, with one pair of words that mean the same.
_SYNONYMS = {"automobile": "car"}


@dataclass
class File:
    id: str
    name: str
    body: str
    description: str = ""
    chunks: list = field(default_factory=list)
    listed: bool = True
    indexed: bool = True
    failed: bool = False


@dataclass
class FakeRag(LoopbackServer):
    """Always: pages, `top_k` and ids are capped at 100, long names are refused, and chunks are cut anywhere.

    Attributes:
        bytes_per_token: 1 gives the most chunks that any tokeniser could; English is near 4.
        flatten: Every run of white space in a chunk becomes one space.
        delay_indexing, delay_listing: New files stay unseen until `catch_up`.
        delete_polls: How often a deletion's operation must be asked after before it is done.
        description_limit: A longer description is refused.
        faults: For each kind of request, what its next ones meet: an HTTP status, "hang up", or None for
            no fault. The kind "bytes" also takes "lose reply", "index error" and "new field", and the
            kind "operation" takes "failed".
        fault_every: Every nth data-management request gets a 429, and every nth upload loses its reply.
    """

    bytes_per_token: int = 1
    flatten: bool = True
    delay_indexing: bool = False
    delay_listing: bool = False
    refuse_unknown_ids: bool = True
    ignore_ids: bool = False
    drop_description: bool = False
    description_limit: int = 10_000
    show_file_ids: bool = True
    delete_polls: int = 1
    fault_every: int = 0
    faults: dict = field(default_factory=dict)

    def __post_init__(self):
        self.files = {}
        self.calls = Counter()
        self.queries = []
        self._uploads = {}
        self._polls = Counter()
        self._ids = itertools.count(1_000)

    @property
    def management_calls(self):
        return sum(self.calls[kind] for kind in MANAGEMENT)

    @property
    def text(self):
        """All that the corpus holds."""
        return "\n".join(f"{file.name} {file.description} {file.body}" for file in self.files.values())

    def client_options(self):
        retries = {"initial_delay": 0.001, "max_delay": 0.002, "attempts": 6}
        return {
            "credentials": Credentials(token="dummy"),
            "http_options": {"base_url": self.url, "retry_options": retries},
        }

    def catch_up(self):
        for file in self.files.values():
            file.listed, file.indexed = True, not file.failed

    def put(self, name, body, *, description="", size=1_024, overlap=256, **state):
        file = File(str(next(self._ids)), name, body, description, **state)
        data, size, overlap = body.encode(), size * self.bytes_per_token, overlap * self.bytes_per_token
        for start in range(0, max(len(data) - overlap, 1), size - overlap):
            text = data[start : start + size].decode(errors="ignore")
            text = " ".join(text.split()) if self.flatten else text
            file.chunks.append((text, _words(text)))
        self.files[file.id] = file
        return file

    def handle(self, method, path, headers, data):
        url = urlsplit(path)
        routes = [
            ("upload", "POST", f"/upload/v1beta1/{CORPUS}/ragFiles:upload", self._start),
            ("bytes", "POST", r"/bytes/(\d+)", self._finish),
            ("list", "GET", f"/v1beta1/{CORPUS}/ragFiles", self._list),
            ("delete", "DELETE", rf"/v1beta1/{CORPUS}/ragFiles/(\d+)", self._delete),
            ("operation", "GET", rf"/v1beta1/{CORPUS}/operations/(\d+)", self._operation),
            ("retrieve", "POST", f"/v1beta1/{LOCATION}/:retrieveContexts", self._retrieve),
        ]
        for kind, verb, pattern, answer in routes:
            if method == verb and (match := re.fullmatch(pattern, url.path)):
                self.calls[kind] += 1
                if kind != "bytes" and headers.get("Authorization") != "Bearer dummy":
                    return failure(401)
                fault = self._next_fault(kind)
                if fault == "hang up":
                    return None
                if isinstance(fault, int):
                    return failure(fault)._replace(headers=(("x-goog-upload-status", "final"),))
                return answer(*match.groups(), data=data, query=parse_qs(url.query), fault=fault)
        return failure(404)

    def _next_fault(self, kind):
        if self.faults.get(kind):
            return self.faults[kind].pop(0)
        if self.fault_every and kind in MANAGEMENT and self.management_calls % self.fault_every == 0:
            return 429
        if self.fault_every and kind == "bytes" and self.calls[kind] % self.fault_every == 0:
            return "lose reply"
        return None

    def _start(self, *, data, **_):
        request = _read(data)
        file = request["rag_file"]
        if len(file["display_name"]) > 128 or len(file.get("description", "")) > self.description_limit:
            return failure(400)
        number = str(next(self._ids))
        self._uploads[number] = request
        return Reply({}, headers=(("x-goog-upload-url", f"{self.url}/bytes/{number}"),))

    def _finish(self, number, *, data, fault, **_):
        request, final = self._uploads.pop(number), (("x-goog-upload-status", "final"),)
        if not data:
            return failure(400)._replace(headers=final)
        chunking = request.get("upload_rag_file_config", {})
        for key in ("rag_file_transformation_config", "rag_file_chunking_config", "fixed_length_chunking"):
            chunking = chunking.get(key, {})
        failed = fault == "index error"
        file = self.put(
            request["rag_file"]["display_name"],
            data.decode(),
            description="" if self.drop_description else request["rag_file"].get("description", ""),
            size=chunking.get("chunk_size", 1_024),
            overlap=chunking.get("chunk_overlap", 256),
            listed=not self.delay_listing,
            indexed=not self.delay_indexing and not failed,
            failed=failed,
        )
        if fault == "lose reply":
            return None
        if failed:
            return Reply({"error": {"code": 13, "message": "indexing failed"}}, headers=final)
        extra = {"aNewField": 1} if fault == "new field" else {}
        return Reply({"ragFile": self._describe(file) | extra}, headers=final)

    def _list(self, *, query, **_):
        size, after = min(int(query["pageSize"][0]), CAP), int(query.get("pageToken", [0])[0])
        files = [file for file in self.files.values() if file.listed and int(file.id) > after]
        page = {"ragFiles": [self._describe(file) for file in files[:size]]} if files else {}
        return Reply(page | ({"nextPageToken": files[size - 1].id} if len(files) > size else {}))

    def _delete(self, file_id, **_):
        if file_id not in self.files:
            return failure(404)
        self._polls[file_id] = 0
        return self._progress(file_id)

    def _operation(self, file_id, *, fault, **_):
        self._polls[file_id] += 1
        return self._progress(file_id, failed=fault == "failed")

    def _progress(self, file_id, failed=False):
        """A file stays until its operation is done, and proto JSON leaves out a `done` that is false."""
        operation = {"name": f"{CORPUS}/operations/{file_id}"}
        if failed:
            return Reply(operation | {"done": True, "error": {"code": 13, "message": "internal"}})
        if self._polls[file_id] < self.delete_polls:
            return Reply(operation)
        self.files.pop(file_id, None)
        return Reply(operation | {"done": True})

    def _describe(self, file):
        fields = {
            "name": f"{CORPUS}/ragFiles/{file.id}",
            "displayName": file.name,
            "description": file.description,
            "fileStatus": {"state": "ERROR" if file.failed else "ACTIVE"},
        }
        return {name: value for name, value in fields.items() if value}

    def _retrieve(self, *, data, **_):
        request = _read(data)
        self.queries.append(request)
        store, query = request["vertex_rag_store"], request["query"]
        (resource,) = store["rag_resources"]
        config, ids = query.get("rag_retrieval_config", {}), set(resource.get("rag_file_ids", ()))
        top_k = config.get("top_k") or query.get("similarity_top_k") or 10
        threshold = (config.get("filter") or store).get("vector_distance_threshold", 0.3)
        if resource["rag_corpus"] != CORPUS:
            return failure(404)
        if top_k > CAP or len(ids) > CAP or not query.get("text", "").strip():
            return failure(400)
        if self.refuse_unknown_ids and not self.ignore_ids and not ids <= self.files.keys():
            return failure(400)
        words = _words(query["text"])
        scored = [
            (1 - len(words & bag) / math.sqrt(len(words) * len(bag) or 1), file, text)
            for file in self.files.values()
            if file.indexed and (self.ignore_ids or not ids or file.id in ids)
            for text, bag in file.chunks
        ]
        contexts = [
            {"text": text, "sourceDisplayName": file.name, "sourceUri": file.name, "score": distance}
            | ({"chunk": {"text": text, "fileId": file.id}} if self.show_file_ids else {})
            for distance, file, text in sorted(scored, key=lambda row: row[0])[:top_k]
            if distance < threshold
        ]
        return Reply({"contexts": {"contexts": contexts}} if contexts else {})


def _words(text):
    return {_SYNONYMS.get(word, word) for word in re.findall(r"\w{3,}", text.lower())} - {"the", "and"}


def _read(data):
    """The SDK spells some keys in camelCase and some in snake_case."""
    return json.loads(
        data, object_hook=lambda keys: {re.sub("([A-Z])", r"_\1", k).lower(): v for k, v in keys.items()}
    )


def crowd(rag, count, text, *, user=None):
    """Adds files of one turn each, every one another user's unless `user` is given."""
    for n in range(count):
        memory = Memory(id=f"crowd{n}", text=f"{text} {n}", time=n)
        [(name, [body])] = of_memories(Scope("app", user or f"user{n}").key, n + 1, [Sent.of(memory)])
        rag.put(name.of_part(0), body)


@contextmanager
def adk_service(rag, **options):
    """ADK's own class. It takes no credentials or address, so the SDK's client is given them."""
    import agentplatform
    from google.adk.memory.vertex_ai_rag_memory_service import VertexAiRagMemoryService

    settings = {"credentials": Credentials(token="dummy"), "http_options": {"base_url": rag.url}}
    with patch.object(agentplatform, "Client", partial(agentplatform.Client, **settings)):
        yield VertexAiRagMemoryService(CORPUS, project="demo", location="us-central1", **options)
