// One user: the profile, activity over time, and the timeline by session.

import { current, href, refresh, remember } from "../address.js";
import { get } from "../api.js";
import { activityChart } from "../chart.js";
import { fill, h } from "../dom.js";
import { clock, counted, day, moment, number } from "../format.js";
import { confirmEraseSession, memoryLine } from "../memories.js";
import {
  action,
  backwards,
  card,
  field,
  filters,
  input,
  notice,
  offsetIn,
  pager,
  region,
  searchBox,
  select,
  toast,
} from "../parts.js";
import { addButton, profile } from "../profile.js";

const MORE_TURNS = 100;
export const KINDS = [
  ["", "All"],
  ["episodic", "Turns"],
  ["semantic", "Facts, records"],
  ["preference", "Preferences"],
];
const SOURCES = [
  ["", "All"],
  ["conversation", "Conversation"],
  ["tool", "Tool"],
  ["manual", "Manual"],
  ["extraction", "Extraction"],
];

const conditionsIn = ({ words, kind, source, since, until, session_id }) => ({
  words,
  kind,
  source,
  since,
  until,
  session_id,
});

export function user(owner, api) {
  const lines = !owner.shared && region(() => profile(owner, api));
  let isFirst = true;
  const timeline = region(async (params) => {
    if (lines && !isFirst) lines.reload(); // Or it would be older than the timeline beside it.
    isFirst = false;
    if (backwards(params)) return h("section.card", backwards(params));
    const conditions = conditionsIn(params);
    const isFiltered = Object.values(conditions).some(Boolean);
    const found = await api.get("screens/timeline", { ...conditions, offset: offsetIn(params) });
    const clear = isFiltered && h("a", { href: href("user", owner) }, "Clear filters");
    if (!found.memories) {
      const advice = "Every word must be in one memory. Part of a word will do, and so will a session’s id.";
      return h("section.card", isFiltered ? notice("search", "No memory matches", advice, clear) : await nobody(owner));
    }
    const period = ({ since, until }) => href("user", { ...owner, ...conditions, since, until });
    return [
      card("Activity", [h("span", counted(found.memories)), clear], activityChart(found.activity, period)),
      await Promise.all(found.sessions.map((each) => session(owner, api, params, each))),
      pager(found, params, timeline),
    ];
  });
  const form = filters(
    timeline,
    searchBox("words", "Find words, or a session’s id"),
    field("Kind", select("kind", KINDS)),
    field("Source", select("source", SOURCES)),
    field("From", input("since", { type: "date" })),
    field("To", input("until", { type: "date" })),
    current().params.session_id && field("Session", input("session_id", { type: "search" })),
    addButton(owner, api),
  );
  const aside = lines && h("aside", card("Profile", "Given on every turn", lines));
  return h("div.columns.user-screen", form, timeline, aside);
}

async function nobody({ app, user: name, shared }) {
  const { scopes } = await get("/overview", { text: name, app });
  const isKnown = scopes.some((each) => each.user_id === name && each.shared === Boolean(shared));
  const others = h("a", { href: href("", { text: scopes.length ? name.trim() : null }) }, "look through the others");
  const saving = [
    "An agent saves here once it has ",
    h("code", "after_agent_callback=save_to_memory"),
    " and a memory service on this database. You can also add a memory by hand, above.",
  ];
  return isKnown
    ? notice("inbox", "Nothing is remembered now", "All that was saved has been deleted or has expired.", saving)
    : notice("inbox", `No such ${shared ? "scope" : "user"}`, ["Check the name, or ", others, "."], saving);
}

async function session(owner, api, params, { group, session_id: id, count, first, last, memories }) {
  const isOneDay = day(first) === day(last);
  const line = (memory) => {
    const element = memoryLine(owner, memory, isOneDay ? clock : moment);
    element.toggleAttribute("data-landing", memory.id === params.at);
    return element;
  };
  const lines = h("ol.lines", memories.map(line));
  const more = h("button.more", { type: "button", onclick: showMore });
  async function showUpTo(wanted) {
    const offset = lines.children.length;
    if (Math.min(wanted, count) > offset) {
      const query = { ...conditionsIn(params), group, offset, limit: wanted - offset };
      const next = (await api.get("screens/timeline", query)).memories;
      for (const memory of next) lines.append(line(memory));
      if (!next.length) count = offset;
    }
    const left = count - lines.children.length;
    fill(more, `Show more (${number(left)})`).hidden = left <= 0;
  }
  async function showMore() {
    const offset = lines.children.length;
    more.disabled = true;
    await showUpTo(offset + MORE_TURNS).catch((error) => toast(error.message));
    remember({ [group]: lines.children.length });
    lines.children[offset]?.firstChild.focus({ preventScroll: true });
    more.disabled = false;
  }
  await showUpTo(history.state?.[group] ?? ((params.session_id && Number.parseInt(params.turns)) || 0));
  const erase = () => confirmEraseSession(api, id, refresh);
  const name = id
    ? h(
        "a.session-id",
        { href: href("user", { ...owner, session_id: id }), title: "Show only this session" },
        h("bdi", id),
      )
    : h("span", "In no session");
  const aside = [
    name,
    h("span.count", counted(count)),
    id &&
      action(".quiet.square", "trash", null, erase, {
        "aria-label": "Erase this session",
        title: "Erase this session",
      }),
  ];
  const element = card(isOneDay ? day(last) : `${day(first)} – ${day(last)}`, aside, lines, more);
  element.classList.add("session");
  return element;
}
