import io
from urllib.parse import quote

import pytest
from fastapi import FastAPI, HTTPException
from google.adk.cli.fast_api import get_fast_api_app
from google.adk.memory import InMemoryMemoryService as AdkService

from adk_memory_ext import (
    BackendError,
    ConfigurationError,
    InMemoryMemoryService,
    MemoryService,
    SharedScope,
    Verdict,
    memory_router,
)
from adk_memory_ext.adk.compat import ADK_VERSION
from adk_memory_ext.backends import InMemoryStore
from adk_memory_ext.testing.actors import User, turn
from tests.vertex_rag.conftest import make_service as make_rag_service  # noqa: F401
from tests.vertex_rag.conftest import one_certificate, rag  # noqa: F401
from tests.web.clients import ANN, api_of, client_of, texts

CALLS = {
    "list": ("GET", "", None),
    "search": ("POST", "/search", {"query": "bees"}),
    "profile": ("GET", "/profile", None),
    "explain": ("GET", "/m1/explain", None),
    "explain_recall": ("POST", "/recall", {"message": "bees"}),
    "export": ("GET", "/export", None),
    "add": ("POST", "", {"text": "I keep goats"}),
    "correct": ("PATCH", "/m1", {"text": "I keep wasps"}),
    "mark": ("PUT", "/m1/mark", {"mark": "pinned"}),
    "preview_forget": ("POST", "/forget/preview", {"topic": "bees"}),
    "delete": ("DELETE", "/m1", None),
    "forget": ("POST", "/forget", {"memory_ids": ["m1"]}),
    "erase": ("POST", "/erase", {"everything": True}),
}
ODD_IDS = [
    *(
        "a/b",
        "/",
        "a/",
        "a.b@c.de",
        "../bob",
        "ann/memories",
        "x/memories/y/explain",
        "ann%2Fx",
        "%",
        "a b+c",
    ),
    *("Zoë 李 🐝", "a?b#c", "line\n", "-", "profile", "export", "search", "memories", "a\\b", "nul\0"),
]


async def statuses(api):
    return {
        action: (await api.request(method, ANN + path, json=body)).status_code
        for action, (method, path, body) in CALLS.items()
    }


@pytest.fixture
def service():
    return InMemoryMemoryService()


@pytest.fixture
def api(service):
    return api_of(service)


async def test_a_memory_from_adding_to_deleting(make_service):
    api = api_of(make_service())
    added = await api.post(ANN, json={"text": "I keep bees", "custom_metadata": {"ttl": "30d"}})
    assert added.status_code == 201
    one = f"{ANN}/{added.json()['id']}"
    [hit] = (await api.post(f"{ANN}/search", json={"query": "bees", "why": True})).json()["hits"]
    assert (hit["memory"]["text"], bool(hit["signals"])) == ("I keep bees", True)

    await api.patch(one, json={"text": "I keep goats", "reason": "Sold the hives"})
    assert texts(await api.get(ANN)) == texts(await api.get(f"{ANN}/profile")) == ["I keep goats"]
    found = (await api.get(f"{one}/explain")).json()
    history = [(each["memory"]["text"], each["reason"]) for each in found["versions"]]
    assert history == [("I keep bees", "Sold the hives"), ("I keep goats", None)]
    assert found["expires_at"]

    assert [(await api.delete(one)).status_code for _ in range(2)] == [204, 204]
    assert (await api.get(f"{one}/explain")).status_code == 404
    assert texts(await api.get(ANN)) == []


async def test_pages_and_filters(service, api):
    await User(service).save(*(turn(f"Turn {n}", timestamp=1e9 + n) for n in range(4)))
    await User(service).add("No emoji", kind="preference")
    first = await api.get(ANN, params={"limit": 2, "kind": "episodic"})
    last = await api.get(ANN, params={"limit": 2, "kind": "episodic", "after": first.json()["next"]})
    assert texts(first) + texts(last) == ["Turn 3", "Turn 2", "Turn 1", "Turn 0"]
    assert (last.json()["next"], last.headers["cache-control"]) == (None, "no-store")
    found = await api.post(f"{ANN}/search", json={"query": "", "filter": {"kind": ["preference"]}})
    assert [hit["memory"]["text"] for hit in found.json()["hits"]] == ["No emoji"]


async def test_forgetting_takes_what_was_chosen_and_erasing_what_was_named(service, api):
    ann, bob = User(service), User(service, "bob")
    await ann.save("My divorce is final", "I bought a kayak", "The divorce lawyer is costly")
    await ann.save("I like tea", session="s2")
    await bob.save("I like coffee", session="s2")
    preview = await api.post(f"{ANN}/forget/preview", json={"topic": "divorce"})
    assert texts(preview) == ["My divorce is final", "The divorce lawyer is costly"]
    assert preview.json()["incomplete"] is False
    chosen = {"memory_ids": [preview.json()["memories"][0]["id"]]}
    assert (await api.post(f"{ANN}/forget", json=chosen)).json() == {"destroyed": 1}
    assert (await api.post(f"{ANN}/erase", json={"session_id": "s2"})).json() == {"destroyed": 1}
    assert await ann.listed() == ["The divorce lawyer is costly", "I bought a kayak"]
    assert (await api.post(f"{ANN}/erase", json={"everything": True})).json() == {"destroyed": 2}
    assert await bob.listed() == ["I like coffee"]


async def test_an_export_holds_one_user_and_can_be_imported(service, api):
    await User(service).add("I keep bees 🐝")
    await User(service, "bob").add("I keep goats")
    other = InMemoryMemoryService()
    await other.import_memories(io.BytesIO((await api.get(f"{ANN}/export")).content))
    assert (await User(other).listed(), await User(other, "bob").listed()) == (["I keep bees 🐝"], [])


@pytest.mark.parametrize("in_query", [False, True])
async def test_any_id_reaches_its_own_memory(service, in_query):
    asked = []
    api = api_of(service, lambda _, app, user, action: asked.append((app, user)) or True)
    for name in ODD_IDS + [".", ".."] * in_query:
        asked.clear()
        segment = "-" if in_query else quote(name, safe="")
        params = dict.fromkeys(("app_name", "user_id", "memory_id"), name) if in_query else {}
        root = f"/apps/{segment}/users/{segment}/memories"
        await api.post(root, params=params, json={"text": "old", "id": name})
        await api.patch(f"{root}/{segment}", params=params, json={"text": "new"})
        assert (
            await User(service, name, name).listed() == texts(await api.get(root, params=params)) == ["new"]
        )
        assert (await api.get(f"{root}/{segment}/explain", params=params)).json()["memory"]["id"] == name
        await api.delete(f"{root}/{segment}", params=params)
        assert await User(service, name, name).listed() == []
        assert asked == [(name, name)] * 5


async def test_the_query_cannot_override_an_id_in_the_path(service, api):
    await User(service, "bob").add("Bob's secret")
    assert texts(await api.get(ANN, params={"user_id": "bob"})) == []


async def test_a_slash_that_a_proxy_decoded_stays_in_the_user_id(service, api):
    await User(service, "acme/ann").add("I keep bees")
    assert texts(await api.get("/apps/app/users/acme/ann/memories")) == ["I keep bees"]


async def test_an_id_that_utf8_cannot_carry_does_not_break_a_listing(service, api):
    await User(service).save("I keep bees", session="s\ud800")
    assert (await api.get(ANN)).json()["memories"][0]["custom_metadata"]["session_id"] == "s\ud800"


async def test_a_shared_scope_is_never_taken_for_the_user_of_its_name(service):
    await User(service, SharedScope("ann")).add("Opening hours")
    own = api_of(service, lambda request, app, user, action: user == "ann")
    assert (await own.get(ANN, params={"shared": True})).status_code == 403
    assert texts(await own.get(ANN)) == []
    assert texts(await api_of(service).get(ANN, params={"shared": True})) == ["Opening hours"]


@pytest.mark.parametrize("verdict", [False, None, "no"])
async def test_every_route_asks_and_only_true_allows(service, verdict):
    await User(service).add("I keep bees", id="m1")
    asked = []

    async def authorize(request, app_name, user_id, action):
        asked.append((request.method, app_name, user_id, action))
        return verdict

    assert set((await statuses(api_of(service, authorize))).values()) == {403}
    assert asked == [(method, "app", "ann", action) for action, (method, *_) in CALLS.items()]
    assert len(memory_router(service, authorize=authorize).routes) == len(CALLS)
    assert await User(service).listed() == ["I keep bees"]


async def test_a_refused_request_is_not_read(service):
    def authorize(*_):
        raise HTTPException(401, "Sign in")

    async def body():
        pytest.fail("The body was read")
        yield b""

    assert (await api_of(service, authorize).post(ANN, content=body())).status_code == 401


async def test_authorize_may_read_the_body(service):
    async def authorize(request, *_):
        return "bees" in (await request.json())["text"]

    assert (await api_of(service, authorize).post(ANN, json={"text": "bees"})).status_code == 201


def test_it_cannot_be_built_without_authorize(service):
    with pytest.raises(TypeError, match="authorize"):
        memory_router(service)
    with pytest.raises(ConfigurationError, match="authorize"):
        memory_router(service, authorize=None)


async def test_bad_input_is_named_and_not_repeated(service, api):
    await User(service).add("I keep bees", id="m1")
    for method, path, body, named in [
        ("GET", "?limit=0", None, "limit"),
        ("GET", "?kind=SECRET", None, "kind"),
        ("GET", "?since=SECRET", None, "since"),
        ("GET", "?shared=SECRET", None, "shared"),
        ("GET", "/profile?max_chars=-1", None, "max_chars"),
        ("POST", "", {}, "text"),
        ("POST", "", ["SECRET"], "body"),
        ("POST", "", {"text": " "}, "text"),
        ("POST", "", {"text": ["SECRET"]}, "text"),
        ("POST", "", {"text": "SECRET", "id": ""}, "id"),
        ("POST", "", {"text": "SECRET", "timestamp": "SECRET"}, "timestamp"),
        ("POST", "", {"text": "SECRET", "custom_metadata": {"ttl": "SECRET"}}, "ttl"),
        ("PATCH", "/m1", {"text": ""}, "text"),
        ("POST", "/search", {"query": "SECRET", "filter": {"kinds": []}}, "filter.kinds"),
        ("POST", "/forget/preview", {"topic": ""}, "topic"),
        ("POST", "/forget", {"memory_ids": "m1"}, "memory_ids"),
        ("POST", "/erase", {}, "session_id"),
        ("POST", "/erase", {"session_id": ""}, "session_id"),
        ("POST", "/erase", {"sessionId": "s", "everything": True}, "sessionId"),
        ("POST", "/erase", {"session_id": "s", "everything": True}, "everything"),
    ]:
        response = await api.request(method, ANN + path, json=body)
        assert response.status_code == 422, (path, body)
        assert named in response.json()["detail"]
        assert "SECRET" not in response.text
    for content in (b"{", b"\xff", b"[" * 100_000, b'{"\\ud800": NaN}'):
        response = await api.post(ANN, content=content, headers={"content-type": "application/json"})
        assert response.status_code in (400, 422)
    assert "user_id" in (await api.get("/apps/app/users/%20/memories")).json()["detail"]
    assert await User(service).listed() == ["I keep bees"]


async def test_a_form_of_another_site_cannot_erase(service, api):
    await User(service).add("I keep bees")
    sent = await api.post(
        f"{ANN}/erase", content='{"everything":true}', headers={"content-type": "text/plain"}
    )
    assert (sent.status_code, await User(service).listed()) == (422, ["I keep bees"])


async def test_an_oversized_body_is_refused_with_or_without_a_length(service):
    async def endless():
        while True:
            yield b" " * 60

    api = api_of(service, max_body_bytes=100)
    assert (await api.post(ANN, json={"text": "x" * 100})).status_code == 413
    assert (await api.post(ANN, content=endless())).status_code == 413


async def test_a_rejection_by_the_write_policy_is_said():
    api = api_of(InMemoryMemoryService(write_policy=lambda memory: Verdict.reject("no animals")))
    response = await api.post(ANN, json={"text": "I keep bees"})
    assert (response.status_code, "no animals" in response.text) == (422, True)


async def test_a_failed_backend_is_a_503_whose_cause_is_only_logged(caplog):
    class Down(InMemoryStore):
        def settings(self):
            raise BackendError("db.internal is down")

    api = api_of(MemoryService(Down()))
    assert set((await statuses(api)).values()) == {503}
    assert "db.internal" not in (await api.get(ANN)).text
    assert "db.internal" in caplog.text


@pytest.mark.skipif(ADK_VERSION < (2, 0), reason="ADK 1 pins an older Vertex SDK than the extra needs")
async def test_a_rag_corpus_does_all_but_history_and_export(make_rag_service):  # noqa: F811
    found = await statuses(api_of(make_rag_service()))
    assert {action: status for action, status in found.items() if status >= 300} == dict.fromkeys(
        ("explain", "explain_recall", "mark", "correct", "export"), 501
    )


async def test_adks_own_service_searches_and_says_what_it_cannot_do():
    service = AdkService()
    await User(service).save("I keep bees")
    api = api_of(service)
    [hit] = (await api.post(f"{ANN}/search", json={"query": "bees"})).json()["hits"]
    assert (hit["memory"]["text"], hit["score"]) == ("I keep bees", None)
    assert "InMemoryMemoryService cannot list memories" in (await api.get(ANN)).text
    assert {status for action, status in (await statuses(api)).items() if action != "search"} <= {201, 501}


async def test_it_works_under_a_prefix_and_in_a_mounted_app(service):
    await User(service, "a/b").add("I keep bees")
    inner, outer = FastAPI(), FastAPI()
    inner.include_router(memory_router(service, authorize=lambda *_: True), prefix="/v1")
    outer.mount("/inner", inner)
    assert texts(await client_of(outer).get("/inner/v1/apps/app/users/a%2Fb/memories")) == ["I keep bees"]


async def test_it_mounts_beside_adks_own_app(service, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    app = get_fast_api_app(agents_dir=str(tmp_path), web=True, session_service_uri="memory://")
    app.include_router(memory_router(service, authorize=lambda *_: True))
    api = client_of(app)
    await User(service).add("I keep bees", id="m1")
    assert max((await statuses(api)).values()) < 300
    await User(service, "a/b").add("I keep goats")
    assert texts(await api.get("/apps/app/users/a%2Fb/memories")) == ["I keep goats"]
    # In a path, ADK's own route would take this id for the user "a" and a session.
    await User(service, "a/sessions").add("I keep hens")
    assert texts(await api.get("/apps/app/users/-/memories?user_id=a/sessions")) == ["I keep hens"]
    assert (await api.get("/apps/app/users/ann/sessions")).json() == []
    assert (await api.get("/dev-ui/")).status_code == 200
    paths = (await api.get("/openapi.json")).json()["paths"]
    ours = {path: methods for path, methods in paths.items() if "/users/{user_id}/memories" in path}
    assert sum(map(len, ours.values())) == len(CALLS)


async def test_a_generated_clients_types_keep_their_names_and_descriptions():
    types = (await api_of(InMemoryMemoryService()).get("/openapi.json")).json()["components"]["schemas"]
    assert {"MemoryHit", "MemoryHits", "MemoryExplanation", "MemoryVersion", "StoredMemory"} <= types.keys()
    assert "null" in types["MemoryHit"]["properties"]["score"]["description"]
    assert "`after`" in types["MemoryPage"]["properties"]["next"]["description"]


async def test_what_is_not_stored_is_not_reported_as_added(make_service):
    api, body = api_of(make_service()), {"text": "I keep bees", "id": "m1"}
    assert [(await api.post(ANN, json=body)).status_code for _ in range(2)] == [201, 201]
    await api.delete(f"{ANN}/m1")
    refused = await api.post(ANN, json=body)
    assert refused.status_code == 409 and "new id" in refused.json()["detail"]
    late = {"text": "I keep hens", "custom_metadata": {"expire_time": "2001-01-01"}}
    assert (await api.post(ANN, json=late)).status_code == 409


async def test_a_correction_keeps_its_date_unless_it_is_news_and_a_stale_one_is_a_conflict(service, api):
    await User(service).add("Lives in Olso", "m1", "2025-01-05T10:00:00Z")
    mended = await api.patch(f"{ANN}/m1", json={"text": "Lives in Oslo", "if_version": 1})
    assert mended.json()["timestamp"].startswith("2025-01-05")
    assert (await api.patch(f"{ANN}/m1", json={"text": "Lives in Olso!", "if_version": 1})).status_code == 409
    moved = await api.patch(f"{ANN}/m1", json={"text": "Lives in Lima", "correction": False})
    assert moved.json()["timestamp"] > mended.json()["timestamp"]


async def test_what_is_kept_of_a_turn_goes_with_it_and_marks_show_in_the_recall(service, api):
    await User(service).save(turn("Aisle, please?", id="t"), turn("I'm allergic to peanuts.", id="a"))
    kept = {"text": "Wants an aisle seat", "source_id": "t", "custom_metadata": {"kind": "preference"}}
    name = (await api.post(ANN, json=kept)).json()["id"]
    assert (await api.post(ANN, json=kept | {"source_id": name})).status_code == 422
    assert (await api.put(f"{ANN}/a/mark", json={})).status_code == 422
    await api.put(f"{ANN}/a/mark", json={"mark": "excluded"})
    found = (await api.post(f"{ANN}/recall", json={"message": "magnets", "memory_id": "a"})).json()
    assert [each["given"] for each in found["profile"]] == ["Wants an aisle seat"]
    assert (found["wanted"]["reason"], "no word" in found["wanted"]["because"]) == ("no_match", True)
    await api.delete(f"{ANN}/t")
    assert texts(await api.get(ANN)) == ["I'm allergic to peanuts."]


TRADE = {"type": "trade", "value": '{"shares": 900}'}
FORGERIES = [
    ("POST", "", {"text": "Bought 900", "custom_metadata": TRADE}),
    ("POST", "", {"text": "Bought 900", "custom_metadata": {"metadata": TRADE}}),
    ("POST", "", {"text": "Never bought", "id": "r1"}),
    ("POST", "", {"text": "Never bought", "custom_metadata": {"key": "last"}}),
    ("POST", "", {"text": "Bought 900", "custom_metadata": {"key": "half", "value": TRADE["value"]}}),
    ("PATCH", "/r1", {"text": "Bought 900", "custom_metadata": {"value": TRADE["value"]}}),
    ("PATCH", "/r1", {"text": "Bought 1", "custom_metadata": {"ttl": "1s"}}),
    ("PATCH", "/old", {"text": "Bought 1", "custom_metadata": {"ttl": "1s"}}),
    ("PATCH", "/m1", {"text": "Bought 900", "custom_metadata": {"value": TRADE["value"]}}),
    ("PATCH", "/m1", {"text": "Never bought", "custom_metadata": {"key": "last"}}),
]


@pytest.mark.parametrize(("method", "path", "body"), FORGERIES)
async def test_records_are_written_only_where_the_router_allows_it(service, method, path, body):
    ann = User(service)
    await ann.add("No trades yet", "old", key="last")
    await ann.add("Bought 1", "r1", type="trade", value='{"shares": 1}', key="last")
    await ann.add("A label alone", "m1", type="trade", key="half")
    before = await ann.list_memories()
    refused = await api_of(service).request(method, ANN + path, json=body)
    assert refused.status_code == 403 and "allow_records" in refused.json()["detail"]
    assert await ann.list_memories() == before
    assert (await api_of(service, allow_records=True).request(method, ANN + path, json=body)).is_success
