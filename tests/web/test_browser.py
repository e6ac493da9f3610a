"""Every screen, in a real Chromium. A script error or a breach of the content security policy fails any test."""

import asyncio
import io
import json
import re
import socket
from contextlib import AsyncExitStack, closing
from datetime import date
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlencode

import pytest
import pytest_asyncio
import uvicorn
from playwright.async_api import async_playwright, expect
from pydantic import BaseModel

from adk_memory_ext import BackendError, InMemoryMemoryService, MemoryService, SharedScope
from adk_memory_ext.backends import PostgresStore
from adk_memory_ext.records.schema import dump_schema, fields_of_model
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, turn
from adk_memory_ext.web.demo import fill_demo
from adk_memory_ext.web.inspector import inspector_app
from tests.backends.postgres.server import unavailable
from tests.web import chromium

pytestmark = [pytest.mark.browser, pytest.mark.asyncio(loop_scope="module")]
expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> **bees** &amp; \u202eseeb"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    if not chromium.find():
        unavailable(f"No browser on PATH; install one of {', '.join(chromium.NAMES)}")
    async with async_playwright() as playwright, await chromium.launch(playwright) as browser:
        yield browser


@pytest.fixture
def service(request):
    """On PostgreSQL it has an embedder too."""
    if getattr(request, "param", "memory") == "memory":
        yield InMemoryMemoryService()
        return
    with closing(PostgresStore(request.getfixturevalue("postgres_dsn"))) as store:
        yield MemoryService(store, embedder=HashEmbedder())


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def demo():
    """As an export, which is quicker to read than the demo is to make."""
    await fill_demo(service := InMemoryMemoryService())
    await service.export_memories(file := io.BytesIO())
    return file.getvalue()


@pytest_asyncio.fixture(loop_scope="module")
async def maya(service, demo):
    await service.import_memories(io.BytesIO(demo))
    return User(service, "maya", "concierge")


@pytest_asyncio.fixture(loop_scope="module")
async def visit(browser, service):
    """Serves `service`, and opens a page on one of its screens."""
    problems = []

    def notice(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    async def stop(server, serving):
        server.should_exit = True
        await serving

    async def visit(screen="", user=None, *, read_only=False, token="sesame", width=1280, **params):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        app = inspector_app(service, token="sesame", database="memory.db", read_only=read_only)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        stack.push_async_callback(stop, server, asyncio.create_task(server.serve([listener])))
        page = await browser.new_page(
            viewport={"width": width, "height": 800}, locale="en-GB", reduced_motion="reduce"
        )
        stack.push_async_callback(page.close)
        page.on("console", notice)
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        if user:
            params |= {"app": user.scope["app_name"], "user": user.scope["user_id"]}
        await page.goto(
            f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}#/{screen}?{urlencode(params)}"
        )
        return page

    async with AsyncExitStack() as stack:
        yield visit
    assert problems == []


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def link(place, name):
    return place.get_by_role("link", name=name).first


async def test_the_overview_is_searched_by_keyboard_and_survives_a_reload(maya, visit):
    page = await visit()
    await expect(page.locator("tbody tr")).to_have_count(11)
    await page.keyboard.press("/")
    await page.keyboard.type("MAY")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.reload()
    await expect(page.locator("tbody tr")).to_have_text([re.compile(f"maya.*{len(await maya.listed())}")])
    await link(page, "maya").press("Enter")
    await expect(page.locator(".given")).to_contain_text("peanut allergy")
    await page.go_back()
    await page.get_by_role("searchbox").fill("nobody")
    await expect(page.get_by_text("Nobody matches")).to_be_visible()


async def test_the_timeline_is_paged_filtered_and_narrowed_by_the_chart(maya, visit):
    page = await visit("user", maya)
    await expect(page.locator(".session").first).to_contain_text("Ines is visiting")
    await button(page, "Next").click()
    await expect(page.locator(".pager")).to_contain_text("13–24")
    await page.get_by_label("Kind").select_option("preference")
    await expect(page.locator(".line .text")).to_have_text(
        ["Always book an aisle seat.", "Keep answers short."]
    )
    await link(page, "Clear filters").click()
    await expect(page.locator(".session")).to_have_count(12)
    await page.locator("a.bar").last.press("ArrowLeft")
    await page.keyboard.press("Enter")
    await expect(page.locator(".session")).to_have_text([re.compile("Hold my parcels")])
    await link(page, "Clear filters").click()
    await page.get_by_role("searchbox").fill("greyhound")
    await expect(page.locator(".line")).to_have_count(1)
    await page.locator(".session-id").click()
    await button(page, "Show more (2)").click()
    await expect(page.locator(".line").last).to_contain_text("Oakwood Vets")


@pytest.mark.parametrize("service", ["postgres"], indirect=True)
async def test_ask_shows_the_block_and_says_why_a_memory_is_not_in_it(maya, visit):
    page = await visit("ask", maya)
    await page.get_by_label("Message").fill("Which vet did you find?")
    async with page.expect_response(re.compile("memories/recall")) as answer:
        await page.keyboard.press("Enter")
    block = (await (await answer.value).json())["block"]
    await page.reload()
    assert await page.locator("pre").text_content() == block
    await expect(page.locator(".size")).to_contain_text(f"{len(block):,} characters")
    await expect(page.locator(".ranking > li").first).to_contain_text(
        re.compile("#1.*vet.*query's words", re.I)
    )
    assert (await page.locator(".track i").first.bounding_box())["width"] > 10

    await page.get_by_label("Find it by its words").fill("Fry garl")
    await link(page, "Fry garlic").click()
    await expect(page.locator(".wanted")).to_contain_text("left out")
    await page.get_by_text("Ask as your agent is set up").click()
    await page.get_by_label("Most characters").fill("1000")
    await expect(page.get_by_text("No room in the profile")).to_be_visible()
    await page.get_by_label("Kind").select_option("preference")
    await expect(page.locator(".wanted .because")).to_have_text("The filter keeps it out.")
    await page.locator(".wanted a").click()
    await page.get_by_label("Message").fill("garlic and cumin")
    await page.keyboard.press("Enter")
    await expect(page.locator(".wanted")).to_contain_text(re.compile("#1.*in the block"))


@pytest.mark.parametrize("service", ["postgres"], indirect=True)
async def test_the_profile_is_put_right_and_follows_other_writers(service, visit):
    ann, allergy = User(service), "I'm allergic to penicillin."
    long = f"I live in Ghent. {'What is a good name for a boat, and why? ' * 9}"
    await ann.save(allergy, long, "Aisle, please?")
    page = await visit("user", ann)
    given = page.locator(".given .text")
    await expect(page.locator(".given del")).to_contain_text("What is a good name")
    await button(page.locator(".given li", has_text=allergy), "Not about this user").click()
    await expect(given).to_have_count(1)
    await page.get_by_text("Not about this user (1)").click()
    await button(page, "Put back").click()
    await expect(given).to_have_count(2)

    await button(page, "Add a memory").click()
    await page.get_by_label("Text").fill("Has a boat")
    await page.get_by_role("checkbox", name="Pin in the profile").check()
    await button(page, "Add").click()
    await expect(page.locator(".given li").last).to_contain_text(re.compile("Has a boat.*pinned"))
    await link(page, "Aisle, please?").click()
    await button(page, "Keep as a preference").click()
    await page.get_by_label("Preference, worded").fill("Wants an aisle seat")
    await button(page, "Keep").click()
    await expect(page.locator("dialog")).to_have_count(0)
    await expect(page.locator(".subject .text")).to_have_text("Aisle, please?")
    await link(page, "Timeline").click()
    await expect(given.last).to_have_text("Wants an aisle seat")

    await ann.add("Keeps bees")
    await button(page, "Refresh").click()
    await expect(given.last).to_have_text("Keeps bees")
    await ann.add("Keeps hens")
    await page.get_by_role("searchbox").fill("KEEPS he")
    await expect(page.locator(".line mark")).to_have_text(["Keeps", "he"])
    await expect(given.last).to_have_text("Keeps hens")


async def test_a_long_session_keeps_its_place_and_shows_dates(service, visit):
    ann = User(service)
    await ann.save(*(turn(f"Step {n}?", id=f"t{n}", timestamp=1.75e9 + n * 30_000) for n in range(200)))
    page = await visit("memory", ann, id="t150")
    await expect(page.locator(".line time").first).to_contain_text("Aug 2025")
    await link(page, "Whole session").click()
    await expect(link(page, "Step 150?")).to_be_in_viewport()
    await button(page, "Show more (30)").click()
    await link(page, "Step 199?").click()
    await expect(page.locator(".subject")).to_contain_text("Step 199?")
    for move in (page.go_back, page.reload):
        await move()
        await expect(link(page, "Step 199?")).to_be_in_viewport()
    await page.get_by_label("From").fill("2025-09-01")
    await page.get_by_label("To", exact=True).fill("2025-08-01")
    await expect(page.get_by_text("From is after To")).to_be_visible()
    await page.goto(page.url.partition("#")[0] + "#/user?app=app&user=an")
    await expect(page.get_by_text("No such user")).to_be_visible()


async def test_a_delete_that_waits_says_so_and_offers_no_cancel(service, visit, monkeypatch):
    gate, delete = asyncio.Event(), service.delete_memory

    async def slowly(**arguments):
        await gate.wait()
        await delete(**arguments)

    monkeypatch.setattr(service, "delete_memory", slowly)
    await User(service).add("Keeps bees", id="m1")
    page = await visit("memory", User(service), id="m1")
    await button(page, "Delete").click()
    await page.locator("dialog .destroy").click()
    try:
        await page.keyboard.press("Escape")
        await expect(page.get_by_text("cannot be cancelled")).to_be_visible()
        await expect(button(page, "Cancel")).to_be_disabled()
    finally:
        gate.set()
    await expect(page.locator("#toast")).to_have_text("Deleted.")


class Shop(BaseModel):
    town: str


class Bottle(BaseModel):
    vintage: int
    sulphur: float
    price: Decimal
    batch: str
    bought: date
    shop: Shop
    notes: list[str] = []


async def test_records_follow_their_schema(service, visit):
    for sulphur, price, batch, bought in [
        (0.004, "12.50", "1.1", "2025-05-03"),
        (2e-5, "120", "1.10", "2025-06-01"),
    ]:
        bottle = Bottle(
            vintage=2026,
            sulphur=sulphur,
            price=price,
            batch=batch,
            bought=bought,
            shop={"town": "Ghent"},
            notes=["dry"],
        )
        schema = dump_schema(fields_of_model(Bottle))
        await User(service).add(
            f"Batch {batch}", type="bottle", value=bottle.model_dump_json(), value_schema=schema
        )
    page = await visit("records", User(service))
    await expect(page.locator("tbody tr").first).to_contain_text('20260.000021201.102025-06-01Ghent["dry"]')
    await expect(page.locator("tfoot tr").first).to_have_text("Sum0.00402132.50")
    await expect(page.locator("tfoot tr").nth(1)).to_have_text("Mean0.0020166.25")
    await link(page, "Add up anyway").click()
    await expect(page.locator("tfoot tr").first).to_have_text("Sum40520.00402132.50")
    await page.get_by_label("Group by").select_option("batch")
    await expect(page.locator("tbody td:first-child")).to_have_text(["1.1", "1.10"])
    await page.get_by_label("bought").first.fill("2025-05")
    await expect(page.locator("tbody td:first-child")).to_have_text(["1.1"])


async def test_a_memory_is_corrected_without_overwriting_a_newer_value_and_deleted(maya, visit):
    name = await maya.id_of("Aisle, always.")
    page = await visit("memory", maya, id=name)
    await expect(page.locator(".line").first).to_contain_text("interview in Lisbon")
    await button(page, "Correct").click()
    await page.get_by_label("Text").fill(" ")
    await button(page, "Save").click()
    await expect(page.locator("dialog")).to_contain_text("text has no text")
    await maya.supersede(memory_id=name, text="Middle, always.")
    await page.get_by_label("Text").fill("Window, always.")
    await button(page, "Save").click()
    await expect(page.locator("dialog .problem")).to_contain_text(re.compile("has changed.*Middle, always."))
    assert "Middle, always." in await maya.listed()
    await button(page, "Save").click()
    await expect(page.locator(".versions .text")).to_have_text(
        ["Window, always.", "Middle, always.", "Aisle, always."]
    )

    await button(page, "Delete").click()
    await page.keyboard.press("Enter")  # The focus starts on Cancel.
    await expect(page.locator("dialog")).to_have_count(0)
    assert "Window, always." in await maya.listed()
    address = page.url
    await button(page, "Delete").click()
    await button(page.locator("dialog"), "Delete").click()
    await expect(page.locator(".chart")).to_be_visible()
    assert "Window, always." not in await maya.listed()
    await page.goto(address)
    await expect(page.get_by_text("This memory is not here")).to_be_visible()
    await page.goto(
        re.sub("id=[^&]*", f"id={await maya.id_of('Parcels go to the shop downstairs for now.')}", address)
    )
    await expect(page.locator(".details")).to_contain_text(re.compile(r"Expires in 1[1-3] days"))


async def test_records_are_filtered_totalled_grouped_and_corrected(maya, visit):
    page = await visit("records", maya)
    await expect(page.locator("tfoot tr").first).to_have_text(re.compile(r"Sum\s*5\s*1110\.5"))
    await page.get_by_label("what").first.fill("HOTEL")
    await expect(page.locator("tfoot tr").first).to_contain_text("434")
    await page.get_by_label("cost min").fill("200")
    await expect(page.locator("tbody tr")).to_have_text([re.compile("Lisbon")])
    await page.reload()
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.locator("tbody a").click()
    await button(page, "Correct").click()
    value = page.get_by_label("Value, as JSON")
    stored = await value.input_value()
    await page.get_by_label("Text").fill("Three nights")
    for wrong, refusal in [(stored, "must agree"), (stored.replace("238.0", '"512,50"'), "cost")]:
        await value.fill(wrong)
        await button(page, "Save").click()
        await expect(page.locator("dialog .problem")).to_contain_text(refusal)
    await value.fill(stored.replace("238", "300"))
    await button(page, "Save").click()
    await expect(page.locator(".versions li")).to_have_count(2)
    await link(page, "Records").click()
    await page.get_by_label("Group by").select_option("what")
    await button(page, "Sum of cost").click()
    await expect(page.locator("tbody tr")).to_have_text(
        [re.compile(each) for each in ("ferry", "hotel.*496", "flight")]
    )


async def test_forgetting_spares_what_is_unticked_and_erasing_asks_first(maya, visit, monkeypatch):
    page, spared = await visit("forget", maya), "Yes, an early appointment for the knee, please."
    await page.get_by_label("Topic").fill("my knee")
    with monkeypatch.context() as patch:
        patch.setattr("adk_memory_ext.forgetting.preview.Found.incomplete", property(bool, lambda *_: None))
        await page.keyboard.press("Enter")
        await expect(page.get_by_text("The list may be incomplete")).to_be_visible()
    await page.get_by_label(spared).uncheck()
    await link(page, "Records").click()
    await link(page, "Forget").click()
    await expect(page.get_by_label(spared)).not_to_be_checked()
    await page.get_by_label("Topic").fill("Biscuit")
    await button(page, "Forget").click()
    await expect(page.locator("dialog h2")).to_contain_text("about “my knee”")
    await page.locator("dialog .destroy").click()
    await expect(page.locator("#toast")).to_contain_text("Forgot")
    assert [text for text in await maya.listed() if "knee" in text] == [spared]
    assert "knee" not in page.url

    async with page.expect_download() as download:
        await button(page, "Download").click()
    assert "Biscuit" in Path(await (await download.value).path()).read_text("utf-8")
    assert (await download.value).suggested_filename == "concierge-maya-memories.jsonl"

    await page.get_by_role("combobox", name="Session").fill("mistyped")
    await button(page, "Erase session").click()
    await page.locator("dialog .destroy").click()
    await expect(page.locator("dialog")).to_contain_text(re.compile("stays out.*No such session"))
    await button(page, "Cancel").click()
    await page.get_by_role("combobox", name="Session").fill(
        await page.locator("datalist option").first.get_attribute("value") + " "
    )
    await button(page, "Erase session").click()
    await page.locator("dialog .destroy").click()
    await expect(page.locator("#toast")).to_have_text("Erased 4 memories.")

    await button(page, "Erase user").click()
    await button(page, "Erase everything").click()
    await expect(page.locator("dialog input:invalid")).to_be_focused()
    assert await maya.listed()
    await page.keyboard.type("erase\n")
    await expect(page.locator("tbody tr")).to_have_count(10)
    assert await maya.listed() == []


async def test_stored_markup_and_odd_ids_stay_text_on_every_screen_of_a_narrow_window(service, visit):
    user, text = User(service, "..", f"a/b {MARKUP}"), f"{MARKUP} {'w' * 300}"
    await user.save(turn(text, id="../x?#"), turn(text, author=MARKUP), session=MARKUP)
    await user.add(text, kind="preference", **{MARKUP: MARKUP})
    await user.add(f"bees {text}", type=MARKUP, value=json.dumps({MARKUP: text, "constructor": 2**70}))
    page = await visit(width=360)

    async def check(selector):
        opening = "\\u003c" if selector == "pre" else "<"  # The block is shown with its own escapes.
        await expect(page.locator(selector).first).to_contain_text(f"{opening}img src=x onerror=alert(1)>")
        await expect(page.locator("[aria-busy]")).to_have_count(0)
        await expect(page.locator("main :is(img, script), dialog :is(img, script)")).to_have_count(0)
        assert await page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), selector

    await check("tbody")
    await link(page, "..").click()
    await check(".given")
    await page.locator(".line:has(.user)").click()
    await check(".subject")
    await expect(page.locator(".details")).to_contain_text("../x?#")
    await button(page, "Delete").click()
    await check("dialog")
    await page.keyboard.press("Escape")
    await link(page, "Records").click()
    await check("tbody")
    await expect(page.locator("tbody")).to_contain_text(f"{2**70:,}")
    for screen, label, result in (("Ask", "Message", "pre"), ("Forget", "Topic", ".choices")):
        await link(page, screen).click()
        await page.get_by_label(label).fill("bees")
        await page.keyboard.press("Enter")
        await check(result)


async def test_a_shared_scope_is_read_and_read_only_switches_off_every_change(service, visit):
    await User(service, SharedScope("rules")).add("Returns are free")
    page = await visit(read_only=True)
    await link(page, "rules").click()
    await page.locator(".line").click()
    for name in ("Correct", "Delete"):
        await expect(button(page, name)).to_be_disabled()
    await link(page, "Ask").click()
    await page.get_by_label("Message").fill("returns")
    await page.keyboard.press("Enter")
    await expect(page.locator(".hits")).to_contain_text("Returns are free")
    await link(page, "Forget").click()
    await page.get_by_label("Topic").fill("returns")
    await page.keyboard.press("Enter")
    for name in ("Forget", "Erase session", "Erase scope"):
        await expect(button(page, name)).to_be_disabled()


async def test_loading_failed_and_empty_states_and_the_theme(service, visit, monkeypatch):
    gate = asyncio.Event()

    async def down():
        await gate.wait()
        raise BackendError("The disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(service, "overview", down)
        page = await visit()
        try:
            await expect(page.get_by_label("Loading")).to_be_visible()
        finally:
            gate.set()
        await expect(page.get_by_role("alert")).to_contain_text("The disk is full")
    await button(page, "Try again").click()
    await expect(page.get_by_text("No memories yet")).to_be_visible()

    await button(page, "Switch to the dark theme").click()
    await page.reload()
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
    await page.goto(page.url.replace("sesame", "wrong"))
    await expect(page.get_by_role("alert")).to_contain_text("needs its token")
