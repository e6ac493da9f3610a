// One memory among its neighbours, with its metadata, versions and sources.

import { href, refresh, replaceWith } from "../address.js";
import { fill, h } from "../dom.js";
import { capitalized, clock, counted, day, moment, relative } from "../format.js";
import { FINAL, excerpt, isTurn, labels, memoryLine, speaker } from "../memories.js";
import { action, card, checkBox, dialog, field, notice, region, tag, textBox, toast } from "../parts.js";
import { keepAsPreference, markButtons } from "../profile.js";
import { messageForm, recall, verdict } from "./ask.js";

const SHOWN_CHARS = 20_000; // A browser takes seconds to lay out the longest memory.
const SHOWN_APART = new Set(["kind", "source", "session_id", "expire_time", "value_schema", "profile_marked_at"]);
const TURNS_BELOW = 20;

export function memory(owner, api) {
  return region(async ({ id }) => {
    let found;
    try {
      found = await api.get("memories/-/explain", { memory_id: id });
    } catch (error) {
      if (error.status !== 404) throw error;
      const back = h("a", { href: href("user", owner) }, "Back to the timeline");
      const { isGone } = await recall(api, { about: id });
      const cause = isGone ? "It was deleted or erased, or the address is wrong." : "It has expired, and is never recalled.";
      return h("section.card", notice("inbox", "This memory is not here", cause, back));
    }
    const {
      timestamp,
      custom_metadata: { session_id },
    } = found.memory;
    const { before, after, position } =
      typeof session_id === "string" && session_id
        ? await api.get("screens/neighbours", { memory_id: id, session_id, timestamp })
        : { before: [], after: [] };
    const isOneDay = [...before, ...after].every((each) => day(each.timestamp) === day(timestamp));
    const lines = (memories) =>
      memories.length > 0 &&
      h(
        "ol.lines",
        memories.map((each) => memoryLine(owner, each, isOneDay ? clock : moment)),
      );
    const there = { ...owner, session_id, at: id, turns: position + TURNS_BELOW };
    const whole = position != null && h("a", { href: href("user", there) }, "Whole session");
    return h(
      "div.columns",
      h(
        "div.stack",
        card(
          before.length || after.length ? "In its session" : "Memory",
          whole,
          lines(before),
          subject(owner, api, found),
          lines(after),
        ),
        why(owner, api, id),
        versions(owner, found),
        sources(owner, found),
      ),
      h("aside", details(found)),
    );
  });
}

function subject(owner, api, found) {
  const { memory, status } = found;
  const text = h("p.text", { dir: "auto" }, memory.text.slice(0, SHOWN_CHARS));
  const showAll = (event) => {
    fill(text, memory.text);
    event.currentTarget.remove();
  };
  const isCurrent = status === "current";
  return h(
    "article.subject",
    h("div.meta", speaker(memory), h("time", moment(memory.timestamp)), labels(memory), !isCurrent && tag(status, "red")),
    text,
    memory.text.length > SHOWN_CHARS &&
      h("button", { type: "button", onclick: showAll }, `Show all ${counted(memory.text.length, "character")}`),
    h(
      "div.actions",
      isCurrent && action("", "edit", "Correct", () => correct(api, found), { id: "correct" }),
      isCurrent &&
        !owner.shared && [
          found.source_ids.includes(memory.id) &&
            action("", "star", "Keep as a preference", () => keepAsPreference(api, memory)),
          markButtons(api, memory),
        ],
      action(".danger", "trash", "Delete", () => destroy(owner, api, found)),
    ),
  );
}

function correct(api, { memory, versions: all }) {
  const { type, value: stored } = memory.custom_metadata;
  const isRecord = Boolean(type) && typeof stored === "string" && stored.startsWith("{");
  let version = all.at(-1).number;
  dialog({
    title: "Correct this memory",
    body: [
      h("p", "It keeps its date and its sources. The old text stays in the history until the memory is deleted."),
      field("Text", textBox("text", memory.text)),
      isRecord && field("Value, as JSON", textBox("value", stored)),
      field("Reason (optional)", h("input", { name: "reason", autocomplete: "off" })),
      !isRecord && !isTurn(memory) && checkBox("isNews", "It was right then, and has changed: date it today"),
    ],
    confirm: "Save",
    async run({ text, value, reason, isNews }) {
      if (isRecord && value === stored && text !== memory.text)
        throw new Error("A record’s text and value must agree. Correct its value too.");
      const body = {
        text,
        reason: reason.trim() || (isNews ? "changed" : "corrected"),
        custom_metadata: isRecord ? { value: value.trim() } : null,
        correction: !isNews,
        if_version: version,
      };
      try {
        await api.raw("PATCH", "memories/-", { memory_id: memory.id }, body);
      } catch (error) {
        if (error.status !== 409) throw error;
        const latest = (await api.get("memories/-/explain", { memory_id: memory.id })).versions.at(-1);
        version = latest.number;
        const now = [latest.memory.text, isRecord && latest.memory.custom_metadata.value].filter(Boolean).join("\n");
        const detail = [h("blockquote.text", { dir: "auto" }, excerpt(now)), "Save again to replace that, or cancel."];
        throw Object.assign(new Error("Not saved: it has changed since this page was read. It now says:"), { detail });
      }
      toast("Corrected.");
      refresh();
    },
  });
}

function why(owner, api, id) {
  const result = region(async (params) =>
    params.message?.trim()
      ? [
          verdict(owner, await recall(api, { message: params.message, about: id })),
          h("p.note", h("a", { href: href("ask", { ...owner, message: params.message, about: id }) }, "See it in Ask")),
        ]
      : h("p.note", "See its rank for a message, and why it is left out if it is."),
  );
  const form = messageForm(result);
  form.classList.add("inset");
  return card("Would it be recalled?", null, form, result);
}

function destroy(owner, api, { memory, dependents }) {
  const quote = ({ text }) => h("blockquote.text", { dir: "auto" }, excerpt(text));
  dialog({
    title: "Delete this memory?",
    body: [
      quote(memory),
      h("p", `Its earlier versions, and facts that came from it alone, go with it. ${FINAL}`),
      ...dependents.map(quote),
    ],
    confirm: "Delete",
    danger: true,
    async run() {
      await api.raw("DELETE", "memories/-", { memory_id: memory.id });
      toast("Deleted.");
      replaceWith(href("user", owner));
    },
  });
}

function versions(owner, { memory, versions: all }) {
  const item = ({ number, memory: { id, text }, status, written_at: written, retired_at: retired, reason }) =>
    h(
      "li",
      h(
        "div.meta",
        h("strong", `Version ${number}`),
        h("time", `stored ${moment(written)}`),
        tag(status, status === "current" ? "accent" : "plain"),
      ),
      h(
        id === memory.id ? "p.text" : "a.text",
        { dir: "auto", href: id !== memory.id && href("memory", { ...owner, id }) },
        excerpt(text),
      ),
      retired && h("small", `${capitalized(status)} ${relative(retired)}: `, h("bdi", reason)),
    );
  return card("Versions", null, h("ol.versions", all.toReversed().map(item)));
}

function sources(owner, { memory, source_ids: ids, sources: stored }) {
  const others = stored.filter((each) => each.id !== memory.id);
  const gone = ids.filter((id) => id !== memory.id).length - others.length;
  const origins = { tool: "A tool stored it.", manual: "It was added by code, by an import or by hand." };
  const origin = ids.includes(memory.id)
    ? "It is a turn of the conversation, stored from its event."
    : origins[memory.custom_metadata.source];
  return card(
    "Sources",
    null,
    others.length > 0 &&
      h(
        "ol.lines",
        others.map((each) => memoryLine(owner, each)),
      ),
    gone > 0 &&
      h("p.note", `${counted(gone, "turn")} that it came from ${gone === 1 ? "is" : "are"} no longer stored.`),
    !others.length && !gone && h("p.note", origin ?? "No turn is recorded as its source."),
  );
}

function details({ memory, status, expires_at: expires }) {
  const metadata = memory.custom_metadata;
  const code = (value) => value != null && h("code", typeof value === "string" ? value : JSON.stringify(value));
  const rows = [
    ["Status", status],
    ["Time left", expires ? `Expires ${relative(expires)} (${moment(expires)})` : "Does not expire"],
    ["Kind", metadata.kind],
    ["Source", String(metadata.source)],
    [isTurn(memory) ? "Said by" : "Author", memory.author],
    ["Session", code(metadata.session_id)],
    ["Id", code(memory.id)],
    ...Object.entries(metadata)
      .filter(([name]) => !SHOWN_APART.has(name))
      .map(([name, value]) => [code(name), code(value)]),
  ];
  return card(
    "Metadata",
    null,
    h(
      "dl.details",
      rows.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
    ),
  );
}
