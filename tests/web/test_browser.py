"""Every screen, in a real Chromium. A script error or a breach of the content security policy fails any test."""

import asyncio
import json
import re
import socket
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
import pytest_asyncio
import uvicorn
from playwright.async_api import async_playwright, expect

from adk_memory_ext import BackendError, InMemoryMemoryService, SharedScope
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
def service():
    return InMemoryMemoryService()


@pytest_asyncio.fixture(loop_scope="module")
async def maya(service):
    await fill_demo(service)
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
        page = await browser.new_page(viewport={"width": width, "height": 800}, locale="en-GB")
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
    await expect(page.locator(".profile")).to_contain_text("peanut allergy")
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


async def test_ask_shows_the_block_its_size_and_signals(maya, visit):
    page = await visit("ask", maya)
    await page.get_by_label("Message").fill("Which vet did you find?")
    async with page.expect_response(re.compile("screens/ask")) as answer:
        await page.keyboard.press("Enter")
    block = (await (await answer.value).json())["block"]
    await page.reload()
    assert await page.locator("pre").text_content() == block
    await expect(page.locator(".size")).to_contain_text(f"{len(block):,} characters")
    await expect(page.locator(".hits > li").first).to_contain_text(re.compile("vet", re.I))
    assert (await page.locator(".track i").first.bounding_box())["width"] > 10


async def test_a_memory_is_corrected_kept_and_deleted(maya, visit):
    page = await visit("memory", maya, id=await maya.id_of("Aisle, always."))
    await expect(page.locator(".line").first).to_contain_text("interview in Lisbon")
    await button(page, "Correct").click()
    await page.get_by_label("Text").fill(" ")
    await button(page, "Save").click()
    await expect(page.locator("dialog")).to_contain_text("text has no text")
    await page.get_by_label("Text").fill("Window, always.")
    await button(page, "Save").click()
    await expect(page.locator(".versions .text")).to_have_text(["Window, always.", "Aisle, always."])
    await button(page, "Keep as a preference").click()
    await button(page, "Keep").click()
    await expect(page.locator(".subject .tag")).to_have_text("preference")
    assert "Window, always." in await maya.listed(kind="preference")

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
    await expect(page.locator("tfoot tr").first).to_have_text(re.compile(r"Sum\s*5\s*1,110\.5"))
    await page.get_by_label("what").first.fill("HOTEL")
    await expect(page.locator("tfoot tr").first).to_contain_text("434")
    await page.get_by_label("cost min").fill("200")
    await expect(page.locator("tbody tr")).to_have_text([re.compile("Lisbon")])
    await page.reload()
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.locator("tbody a").click()
    await button(page, "Correct").click()
    value = page.get_by_label("Value, as JSON")
    await value.fill((await value.input_value()).replace("238", "300"))
    await button(page, "Save").click()
    await expect(page.locator(".versions li")).to_have_count(2)
    await link(page, "Records").click()
    await page.get_by_label("Group by").select_option("what")
    await button(page, "Sum of cost").click()
    await expect(page.locator("tbody tr")).to_have_text(
        [re.compile(each) for each in ("ferry", "hotel.*496", "flight")]
    )


async def test_forgetting_spares_what_is_unticked_and_erasing_asks_first(maya, visit):
    page, spared = await visit("forget", maya), "Yes, an early appointment for the knee, please."
    await page.get_by_label("Topic").fill("my knee")
    await page.keyboard.press("Enter")
    await page.get_by_label(spared).uncheck()
    await button(page, "Forget").click()
    await page.locator("dialog .destroy").click()
    await expect(page.locator("#toast")).to_contain_text("Forgot")
    assert [text for text in await maya.listed() if "knee" in text] == [spared]
    assert "knee" not in page.url

    async with page.expect_download() as download:
        await button(page, "Download").click()
    assert "Biscuit" in Path(await (await download.value).path()).read_text("utf-8")

    await page.get_by_label("Session").fill(
        await page.locator("datalist option").first.get_attribute("value")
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
    await check(".profile")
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
    for name in ("Correct", "Keep as a preference", "Delete"):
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
        patch.setattr(service, "_overview", down)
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
