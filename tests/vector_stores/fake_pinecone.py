"""The data plane of one Pinecone index, on loopback, with the limits that Pinecone documents."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

API_KEY = "pcsk_test_key"


class Refusal(Exception):
    pass


def require(condition, message, status=400):
    if not condition:
        raise Refusal(status, message)


def compile_filter(conditions):
    """A function of a record's metadata."""
    tests = []
    for field, condition in conditions.items():
        if field == "$or":
            options = [compile_filter(option) for option in condition]
            tests.append(lambda metadata, options=options: any(option(metadata) for option in options))
        elif "$in" in condition:
            require(0 < len(condition["$in"]) <= 10_000, "$in takes 1 to 10,000 values")
            tests.append(lambda metadata, f=field, among=frozenset(condition["$in"]): metadata[f] in among)
        else:
            tests.append(lambda metadata, f=field, least=condition["$gte"]: metadata[f] >= least)
    return lambda metadata: all(test(metadata) for test in tests)


class FakePinecone(ThreadingHTTPServer):
    def __init__(self, dimension, metric="cosine"):
        super().__init__(("127.0.0.1", 0), Handler)
        self.dimension, self.metric = dimension, metric
        self.host = f"http://127.0.0.1:{self.server_port}"
        self.namespaces, self.received, self.lock = {}, [], threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def describe_index_stats(self, _):
        return {"dimension": self.dimension, "metric": self.metric, "namespaces": {}}

    def upsert(self, body):
        require(0 < len(body["vectors"]) <= 1000, "an upsert takes 1 to 1,000 records")
        require(body["namespace"].isascii() and len(body["namespace"]) <= 512, "bad namespace")
        for record in body["vectors"]:
            require(record["id"].isascii() and len(record["id"]) <= 512, "bad id")
            require(len(record["values"]) == self.dimension, "wrong dimension")
            require(any(record["values"]), "a dense vector needs a value that is not zero")
            # Pinecone keeps every number as a float.
            metadata = {k: v if isinstance(v, str) else float(v) for k, v in record["metadata"].items()}
            records = self.namespaces.setdefault(body["namespace"], {})
            records[record["id"]] = (np.array(record["values"]), metadata)
        return {"upsertedCount": len(body["vectors"])}

    def delete(self, body):
        require(body["namespace"] in self.namespaces, "Namespace not found", 404)
        doomed = compile_filter({} if body.get("deleteAll") else body["filter"])
        records = self.namespaces[body["namespace"]]
        self.namespaces[body["namespace"]] = {id: r for id, r in records.items() if not doomed(r[1])}
        return {}

    def query(self, body):
        require(1 <= body["topK"] <= 10_000, "topK is 1 to 10,000")
        require(len(body["vector"]) == self.dimension, "wrong dimension")
        query, euclidean = np.array(body["vector"]), self.metric == "euclidean"
        matches = [
            {"id": id, "score": float(((vector - query) ** 2).sum() if euclidean else vector @ query)}
            for id, (vector, _) in self.namespaces.get(body["namespace"], {}).items()
        ]
        matches.sort(key=lambda match: match["score"], reverse=not euclidean)
        return {"matches": matches[: body["topK"]], "namespace": body["namespace"]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append(request)
        try:
            require(self.headers["Api-Key"] == API_KEY, "Unauthorized", 401)
            require(len(request) <= 2_000_000, "the request is over 2 MB", 413)
            with self.server.lock:
                status, reply = 200, getattr(self.server, self.path.rpartition("/")[2])(json.loads(request))
        except Refusal as refusal:
            status, reply = refusal.args[0], {"message": refusal.args[1]}
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
