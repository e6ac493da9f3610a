// The profile as the model is given it, and the ways to put it right.

import { refresh } from "./address.js";
import { h } from "./dom.js";
import { counted, day } from "./format.js";
import { isTurn, labels, memoryHref } from "./memories.js";
import { action, checkBox, dialog, field, notice, select, textBox, toast } from "./parts.js";
import { givenText } from "./placings.js";

const MARKS = {
  pinned: { symbol: "pin", label: "Pin in the profile", undo: "Unpin", done: "Pinned." },
  excluded: { symbol: "ban", label: "Not about this user", undo: "Put back", done: "Taken out of the profile." },
};

/** The buttons that set or undo a memory's mark. With `selector`, they show only their icons. */
export function markButtons(api, memory, selector = "") {
  const button = (symbol, label, mark, done) => {
    const onclick = async ({ currentTarget: element }) => {
      element.disabled = true;
      try {
        await api.raw("PUT", "memories/-/mark", { memory_id: memory.id }, { mark });
        toast(done);
        refresh();
      } catch (error) {
        toast(error.message);
        element.disabled = false;
      }
    };
    return action(selector, symbol, !selector && label, onclick, selector && { title: label, "aria-label": label });
  };
  const { profile_mark: own, type, document } = memory.custom_metadata;
  if (Object.hasOwn(MARKS, own)) return button("undo", MARKS[own].undo, null, "Undone.");
  const mayBePinned = !type && !document && (memory.role === "user" || !isTurn(memory));
  return Object.entries(MARKS)
    .filter(([mark]) => mayBePinned || mark !== "pinned")
    .map(([mark, { symbol, label, done }]) => button(symbol, label, mark, done));
}

export async function profile(owner, api) {
  const [{ profile: lines, profile_left_out: leftOut }, { memories: excluded }] = await Promise.all([
    api.post("memories/recall", {}),
    api.get("screens/excluded"),
  ]);
  const origin = (memory) =>
    memory.custom_metadata.kind === "preference" ? "Preference" : isTurn(memory) ? "Their own words" : "Fact";
  const item = ({ memory, given }) =>
    h(
      "li",
      h(
        "a",
        { href: memoryHref(owner, memory) },
        h("span.text", { dir: "auto" }, givenText(memory.text, given)),
        h("small", `${origin(memory)} · ${day(memory.timestamp)}`, labels(memory)),
      ),
      h("span.marks", markButtons(api, memory, ".quiet.square")),
    );
  const folded = (selector, label, items) =>
    items.length > 0 && h("details.folded", h("summary", label), h(selector, items.map(item)));
  const [given, crowded] = [lines.filter((each) => each.given), lines.filter((each) => !each.given)];
  const advice = "It fills with preferences, stored facts and what users say about themselves.";
  return [
    given.length ? h("ul.profile.given", given.map(item)) : notice("inbox", "No profile yet", advice),
    folded("ul.profile.crowded", `No room for ${counted(leftOut, "more line")}`, crowded),
    folded(
      "ul.profile.excluded",
      `Not about this user (${excluded.length})`,
      excluded.map((memory) => ({ memory })),
    ),
  ];
}

export function addButton(owner, api) {
  const id = () => `m${crypto.randomUUID().replaceAll("-", "")}`;
  const kinds = [
    ["semantic", "A fact"],
    ["preference", "A preference: how the agent should behave"],
  ];
  const open = (memoryId = id()) =>
    dialog({
      title: "Add a memory",
      body: [
        field("Text", textBox("text")),
        !owner.shared && [field("Kind", select("kind", kinds, "semantic")), checkBox("pin", MARKS.pinned.label)],
      ],
      confirm: "Add",
      async run({ text, kind, pin }) {
        const metadata = { kind, profile_mark: pin && "pinned" };
        await api.post("memories", { id: memoryId, text, custom_metadata: metadata });
        toast("Added.");
        refresh();
      },
    });
  return action("", "plus", "Add a memory", () => open());
}

export function keepAsPreference(api, memory) {
  dialog({
    title: "Keep as a preference",
    body: [
      h("p", "A new preference goes in the profile. The turn stays as it is, and deleting it deletes both."),
      field("Preference, worded to stand alone", textBox("text", memory.text)),
    ],
    confirm: "Keep",
    async run({ text }) {
      const metadata = { kind: "preference", profile_mark: "pinned" };
      const author = memory.role === "user" ? memory.author : null;
      await api.post("memories", { text, author, source_id: memory.id, custom_metadata: metadata });
      toast("Kept as a preference, and pinned in the profile.");
      refresh();
    },
  });
}
