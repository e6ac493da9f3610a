// One user: the profile, activity over time, and the timeline by session.

import { current, href, replaceWith } from "../address.js";
import { activityChart } from "../chart.js";
import { fill, h } from "../dom.js";
import { clock, counted, day, moment, number } from "../format.js";
import { confirmEraseSession, excerpt, isTurn, memoryHref, memoryLine } from "../memories.js";
import {
  action,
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

const KINDS = [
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
  const timeline = region(async (params) => {
    const conditions = conditionsIn(params);
    const isFiltered = Object.values(conditions).some(Boolean);
    const found = await api.get("screens/timeline", { ...conditions, offset: offsetIn(params) });
    const clear = isFiltered && h("a", { href: href("user", owner) }, "Clear filters");
    if (!found.memories) {
      const empty = isFiltered
        ? notice(
            "search",
            "No memory matches",
            "Words must all be in one memory, and the commonest are not indexed.",
            clear,
          )
        : notice(
            "inbox",
            "Nothing is remembered",
            "Nothing has been saved here, or it has all been erased or has expired.",
          );
      return h("section.card", empty);
    }
    const period = ({ since, until }) => href("user", { ...owner, ...conditions, since, until });
    return [
      card("Activity", [h("span", counted(found.memories)), clear], activityChart(found.activity, period)),
      found.sessions.map((each) => session(owner, api, conditions, each)),
      pager(found, params, timeline),
    ];
  });
  const form = filters(
    timeline,
    searchBox("words", "Find words"),
    field("Kind", select("kind", KINDS)),
    field("Source", select("source", SOURCES)),
    field("From", input("since", { type: "date" })),
    field("To", input("until", { type: "date" })),
    current().params.session_id && field("Session", input("session_id", { type: "search" })),
  );
  return h("div.columns.user-screen", form, timeline, h("aside", profile(owner, api)));
}

function profile(owner, api) {
  const list = region(async () => {
    const { memories } = await api.get("memories/profile");
    if (!memories.length) {
      return notice(
        "inbox",
        "No profile yet",
        "It fills with preferences, stored facts and what users say about themselves.",
      );
    }
    const origin = (memory) =>
      memory.custom_metadata.kind === "preference" ? "Preference" : isTurn(memory) ? "Their own words" : "Fact";
    const item = (memory) =>
      h(
        "a",
        { href: memoryHref(owner, memory) },
        h("span.text", { dir: "auto" }, excerpt(memory.text)),
        h("small", `${origin(memory)} · ${day(memory.timestamp)}`),
      );
    return h(
      "ul.profile",
      memories.map((memory) => h("li", item(memory))),
    );
  });
  return card("Profile", !owner.shared && "Given on every turn", list);
}

function session(owner, api, conditions, { group, session_id: id, count, first, last, memories }) {
  const isOneDay = day(first) === day(last);
  const line = (memory) => memoryLine(owner, memory, isOneDay ? clock : moment);
  const lines = h("ol.lines", memories.map(line));
  const more = h("button.more", { type: "button", onclick: showMore });
  const label = () => {
    const left = count - lines.children.length;
    fill(more, `Show more (${number(left)})`).hidden = left <= 0;
  };
  async function showMore() {
    more.disabled = true;
    try {
      const offset = lines.children.length;
      const next = (await api.get("screens/timeline", { ...conditions, group, offset })).memories.map(line);
      lines.append(...next);
      if (!next.length) count = offset;
      next[0]?.firstChild.focus({ preventScroll: true });
      label();
    } catch (error) {
      toast(error.message);
    }
    more.disabled = false;
  }
  label();
  const erase = () => confirmEraseSession(api, id, () => replaceWith());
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
