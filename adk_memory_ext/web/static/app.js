// Draws the screen that the address names, inside the frame that a user's screens share.

import { current, href, refresh, remember } from "./address.js";
import { apiOf, get, settings } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { failure, notice, settled, tag } from "./parts.js";
import { ask } from "./screens/ask.js";
import { forget } from "./screens/forget.js";
import { memory } from "./screens/memory.js";
import { overview } from "./screens/overview.js";
import { records } from "./screens/records.js";
import { user } from "./screens/user.js";

const SCREENS = new Map(Object.entries({ user, ask, records, forget, memory }));
const TABS = { user: "Timeline", ask: "Ask", records: "Records", forget: "Forget" };
const SCROLL_PAUSE_MS = 150;
const main = document.getElementById("main");

function frame(screen, owner) {
  const crumbs = [
    h("a", { href: href("") }, "Overview"),
    h("a", { href: href("", { app: owner.app }) }, h("bdi", owner.app)),
  ];
  const tabs = Object.entries(TABS).map(([name, label]) =>
    h(
      "a",
      {
        id: `tab-${name}`,
        href: href(name, owner),
        "aria-current": name === (screen === "memory" ? "user" : screen) && "page",
      },
      label,
    ),
  );
  return h(
    "div.heading",
    h("nav.crumbs", { "aria-label": "Breadcrumb" }, crumbs),
    h("h1", h("bdi", owner.user), owner.shared && tag("shared scope", "accent")),
    h("nav.tabs", { "aria-label": "Screens" }, tabs),
  );
}

let drawn = 0;

async function draw() {
  const [mine, scroll] = [++drawn, history.state?.scroll];
  main.dataset.drawing = true;
  const { screen, params } = current();
  const owner = { app: params.app, user: params.user, shared: params.shared === "true" ? "true" : null };
  const focused = document.activeElement?.id;
  document.querySelector("dialog")?.close();
  if (!screen) {
    document.title = "Memory inspector";
    fill(main, overview());
  } else if (SCREENS.has(screen) && owner.app && owner.user) {
    document.title = `${TABS[screen] ?? "Memory"} · ${owner.user} · Memory inspector`;
    fill(main, frame(screen, owner), SCREENS.get(screen)(owner, apiOf(owner)));
  } else {
    fill(main, notice("alert", "There is no such page", h("a", { href: href("") }, "Go to the overview")));
  }
  const target = main.querySelector("[data-first]") ?? (focused && document.getElementById(focused));
  (target || main).focus({ preventScroll: true });
  scrollTo(0, 0);
  await settled();
  if (mine !== drawn) return;
  if (scroll != null) scrollTo(0, scroll);
  else main.querySelector("[data-landing]")?.scrollIntoView({ block: "center" });
  delete main.dataset.drawing;
}

/** The browser would restore the place before the screen has been read, when there is nothing to scroll. */
function keepPlace() {
  let timer;
  const note = () => main.dataset.drawing || remember({ scroll: scrollY });
  history.scrollRestoration = "manual";
  addEventListener("click", note, { capture: true });
  addEventListener("beforeunload", note);
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(note, SCROLL_PAUSE_MS);
  });
}

function setUpTheme() {
  const [root, button] = [document.documentElement, document.getElementById("theme")];
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const dark = (root.dataset.theme = localStorage.theme ?? (system.matches ? "dark" : "light")) === "dark";
    button.title = button.ariaLabel = `Switch to the ${dark ? "light" : "dark"} theme`;
    fill(button, icon(dark ? "sun" : "moon"));
  };
  button.addEventListener("click", () => {
    localStorage.theme = root.dataset.theme === "dark" ? "light" : "dark";
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

async function start() {
  try {
    Object.assign(settings, await get("/settings"));
  } catch (error) {
    fill(main, failure(error, start));
    return;
  }
  fill(
    document.getElementById("database"),
    h("bdi", settings.database),
    h("span.zone", `Times in ${settings.timezone}`),
    settings.read_only && tag("read-only", "amber"),
  );
  addEventListener("hashchange", draw);
  draw();
}

document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select, dialog"))
    return;
  event.preventDefault();
  main.querySelector("[data-shortcut]")?.focus();
});
fill(document.getElementById("refresh"), icon("refresh"), h("span", "Refresh")).addEventListener("click", refresh);
keepPlace();
setUpTheme();
start();
