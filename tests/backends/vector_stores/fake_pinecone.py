"""The data plane of one Pinecone index, on loopback, with the limits that Pinecone documents."""

import numpy as np

from tests.backends.vector_stores.json_server import JsonServer, require

API_KEY = "pcsk_test_key"


def compile_filter(conditions):
    """A function of a record's metadata."""
    tests = []
    for field, condition in conditions.items():
        if field == "$or":
            options = [compile_filter(option) for option in condition]
            tests.append(lambda metadata, options=options: any(option(metadata) for option in options))
        elif "$in" in condition:
            require(0 < len(condition["$in"]) <= 10_000, "$in takes 1 to 10,000 values")
            among = set(condition["$in"])
            tests.append(lambda metadata, f=field, among=among: metadata[f] in among)
        else:
            tests.append(lambda metadata, f=field, least=condition["$gte"]: metadata[f] >= least)
    return lambda metadata: all(test(metadata) for test in tests)


class FakePinecone(JsonServer):
    def __init__(self, dimension, metric="cosine", *, kind="serverless"):
        """`kind` may also be "pod", or "documents" for an index that was created with a schema."""
        super().__init__()
        self.kind = kind
        self.dimension, self.metric, self.namespaces = dimension, metric, {}

    def answer(self, path, headers, body):
        require(headers["Api-Key"] == API_KEY, "Unauthorized", 401)
        if path.startswith("/namespaces/"):
            return self.delete_namespace(path.rpartition("/")[2])
        require(
            self.kind != "documents" or path == "/describe_index_stats",
            "This index has a document schema, so writes must go through the documents API.",
        )
        require(int(headers["Content-Length"]) <= 2_000_000, "the request is over 2 MB", 413)
        return getattr(self, path.rpartition("/")[2])(body)

    def describe_index_stats(self, _):
        namespaces = {name: {"vectorCount": len(records)} for name, records in self.namespaces.items()}
        return {"dimension": self.dimension, "metric": self.metric, "namespaces": namespaces}

    def delete_namespace(self, name):
        require(self.kind != "pod", "not supported for pod-based indexes")
        require(self.namespaces.pop(name, None) is not None, "Namespace not found", 404)
        return {}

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
