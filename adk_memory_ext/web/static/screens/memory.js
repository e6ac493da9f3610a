// One memory among its neighbours, with its metadata, versions and sources.

import { href, replaceWith } from "../address.js";
import { fill, h } from "../dom.js";
import { capitalized, clock, counted, moment, relative } from "../format.js";
import { FINAL, excerpt, isTurn, memoryLine, speaker } from "../memories.js";
import { action, card, dialog, field, notice, region, tag, toast } from "../parts.js";

const SHOWN_CHARS = 20_000; // A browser takes seconds to lay out the longest memory.
const SHOWN_APART = new Set(["kind", "source", "session_id", "expire_time"]);

export function memory(owner, api) {
  return region(async ({ id }) => {
    let found;
    try {
      found = await api.get("memories/-/explain", { memory_id: id });
    } catch (error) {
      if (error.status !== 404) throw error;
      const back = h("a", { href: href("user", owner) }, "Back to the timeline");
      return h("section.card", notice("inbox", "This memory is not here", "It was deleted, or it has expired.", back));
    }
    const {
      timestamp,
      custom_metadata: { session_id },
    } = found.memory;
    const { before, after } =
      typeof session_id === "string" && session_id
        ? await api.get("screens/neighbours", { memory_id: id, session_id, timestamp })
        : { before: [], after: [] };
    const lines = (memories) =>
      memories.length > 0 &&
      h(
        "ol.lines",
        memories.map((each) => memoryLine(owner, each, clock)),
      );
    const whole = session_id && h("a", { href: href("user", { ...owner, session_id }) }, "Whole session");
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
        versions(owner, found),
        sources(owner, found),
      ),
      h("aside", details(found)),
    );
  });
}

function subject(owner, api, found) {
  const { memory, status } = found;
  const { kind, type, value } = memory.custom_metadata;
  const text = h("p.text", { dir: "auto" }, memory.text.slice(0, SHOWN_CHARS));
  const showAll = (event) => {
    fill(text, memory.text);
    event.currentTarget.remove();
  };
  const isRecord = Boolean(type) && typeof value === "string";
  const isCurrent = status === "current";
  return h(
    "article.subject",
    h("div.meta", speaker(memory), h("time", moment(memory.timestamp)), !isCurrent && tag(status, "red")),
    text,
    memory.text.length > SHOWN_CHARS &&
      h("button", { type: "button", onclick: showAll }, `Show all ${counted(memory.text.length, "character")}`),
    h(
      "div.actions",
      isCurrent && action("", "edit", "Correct", () => correct(api, memory, isRecord), { id: "correct" }),
      isCurrent &&
        !isRecord &&
        kind !== "preference" &&
        action("", "star", "Keep as a preference", () => keep(api, found)),
      action(".danger", "trash", "Delete", () => destroy(owner, api, found)),
    ),
  );
}

const textBox = (name, text) => h("textarea", { name, rows: 4, required: true, dir: "auto" }, text);

async function patch(api, memory, body, done) {
  await api.raw("PATCH", "memories/-", { memory_id: memory.id }, body);
  toast(done);
  replaceWith();
}

function correct(api, memory, isRecord) {
  dialog({
    title: "Correct this memory",
    body: [
      h("p", "The agent will recall the new text. The old one stays in the history until the memory is deleted."),
      field("Text", textBox("text", memory.text)),
      isRecord && field("Value, as JSON", textBox("value", memory.custom_metadata.value)),
      field("Reason (optional)", h("input", { name: "reason", autocomplete: "off" })),
    ],
    confirm: "Save",
    run({ text, value, reason }) {
      if (isRecord && !isJsonObject(value)) throw new Error("The value is not a JSON object.");
      const body = {
        text,
        reason: reason.trim() || "corrected",
        custom_metadata: isRecord ? { value: value.trim() } : null,
      };
      return patch(api, memory, body, "Corrected.");
    },
  });
}

function isJsonObject(text) {
  try {
    return JSON.parse(text)?.constructor === Object;
  } catch {
    return false;
  }
}

function keep(api, { memory, expires_at: expires }) {
  dialog({
    title: "Keep as a preference",
    body: [
      h("p", "A preference is part of the profile, so the model has it on every turn. Word it to stand alone."),
      field("Preference", textBox("text", memory.text)),
      expires && h("p", `It will still expire ${relative(expires)}.`),
    ],
    confirm: "Keep",
    run: ({ text }) =>
      patch(
        api,
        memory,
        { text, reason: "kept as a preference", custom_metadata: { kind: "preference" } },
        "Kept as a preference.",
      ),
  });
}

function destroy(owner, api, { memory }) {
  dialog({
    title: "Delete this memory?",
    body: [
      h("blockquote.text", { dir: "auto" }, excerpt(memory.text)),
      h("p", `Its earlier versions, and facts that came from it alone, go with it. ${FINAL}`),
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
