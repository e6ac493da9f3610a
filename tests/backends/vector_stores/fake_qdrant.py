"""Qdrant's REST routes on loopback, answered by the SDK's local mode, and as strict as Qdrant Cloud."""

from pydantic_core import to_jsonable_python

from tests.backends.vector_stores.json_server import JsonServer, require


class FakeQdrant(JsonServer):
    def __init__(self):
        from qdrant_client import QdrantClient

        super().__init__()
        self.engine, self.indexed = QdrantClient(":memory:"), set()
        self.linked = set()  # The fields that get links of their own in the graph.

    def answer(self, path, headers, body):
        require(int(headers.get("Content-Length", 0)) <= 32 * 2**20, "the request is over 32 MB")
        return {
            "status": "ok",
            "time": 0,
            "result": to_jsonable_python(self._result(path.split("/")[2:], body)),
        }

    def _result(self, route, body):
        from qdrant_client import models

        engine = self.engine
        match route:
            case []:
                return engine.get_collections()
            case [name, "exists"]:
                return {"exists": engine.collection_exists(name)}
            case [name]:
                require(not engine.collection_exists(name), "the collection already exists", 409)
                return engine.create_collection(name, models.VectorParams(**body["vectors"]))
        name, *action = route
        require(engine.collection_exists(name), "no such collection", 404)
        for condition in body.get("filter", {}).get("must", []):
            require((name, condition["key"]) in self.indexed, "a filter needs an index")
        match action:
            case ["index"]:
                self.indexed.add((name, body["field_name"]))
                if isinstance(schema := body["field_schema"], str) or schema.get("enable_hnsw") is not False:
                    self.linked.add(body["field_name"])
                return {"status": "completed"}
            case ["points"]:
                return engine.upsert(name, models.Batch(**body["batch"]))
            case ["points", "delete"]:
                return engine.delete(name, models.Filter(**body["filter"]))
            case ["points", "query"]:
                selected = models.Filter(**body["filter"])
                return engine.query_points(
                    name, body["query"]["nearest"], query_filter=selected, limit=body["limit"]
                )
