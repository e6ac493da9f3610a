// The block that preload_memory would give the model for a message, and why each memory is in it or not.

import { current, href, setParams } from "../address.js";
import { settings } from "../api.js";
import { h, icon } from "../dom.js";
import { counted, day } from "../format.js";
import { memoryLine } from "../memories.js";
import { card, field, filters, input, notice, region, searchBox, select, toast } from "../parts.js";
import { placing } from "../placings.js";
import { KINDS } from "./user.js";

const EXAMPLES = ["Where do I live?", "Suggest somewhere for dinner", "What did we talk about last time?"];
const CHARS_PER_TOKEN = 4; // The usual estimate for English.
const SUGGESTIONS = 6;
const NUMBERS = { max_results: "Most hits", max_chars: "Most characters", min_score: "Least score" };

/** Asks as the agent's own preloading would, about one memory too if `about` is given. */
export async function recall(api, { message, about, namespace, speaker, kind, ...params }) {
  const numbers = Object.fromEntries(Object.keys(NUMBERS).map((name) => [name, params[name]]));
  const question = { message, namespace, speaker, filter: { kind: kind && [kind] }, ...numbers };
  try {
    return await api.post("memories/recall", { ...question, memory_id: about });
  } catch (error) {
    if (error.status !== 404) throw error;
    return { ...(await api.post("memories/recall", question)), isGone: true };
  }
}

export function verdict(owner, { wanted, signals, profile, isGone }) {
  if (isGone) return h("p.note", "No such memory is stored for this user. It may have been deleted or erased.");
  if (!wanted) return null;
  const isCrowdedOut = wanted.reason && profile.some((each) => each.id === wanted.id);
  const because = [
    wanted.because,
    wanted.rank && !wanted.score && "It is too far down to be scored, and is ranked by how much of the message it matches.",
    isCrowdedOut && "It belongs in the profile, which had no room for it. A pin would keep it there.",
  ]
    .filter(Boolean)
    .join(" ");
  return h("ol.hits.wanted", placing(owner, { ...wanted, because }, signals, true));
}

export function messageForm(result, attributes) {
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  };
  const box = h(
    "textarea",
    {
      rows: 1,
      dir: "auto",
      "aria-label": "Message",
      placeholder: "Type a message as the user",
      "data-shortcut": true,
      onkeydown,
      ...attributes,
    },
    current().params.message,
  );
  const onsubmit = (event) => {
    event.preventDefault();
    setParams({ message: box.value }, { push: true });
    result.reload();
  };
  return h("form.prompt", { onsubmit }, box, h("button.primary", "Ask"));
}

export function ask(owner, api) {
  const result = region(async (params) => {
    if (!params.message?.trim()) {
      const examples = EXAMPLES.map((each) => h("a.chip", { href: href("ask", { ...owner, message: each }) }, each));
      const advice =
        "Type what the user might say to open a new session. No chat model is called, and the message is not stored.";
      return h("section.card", notice("chat", "See what the model would be given", advice, h("span.chips", examples)));
    }
    const found = await recall(api, params);
    return h(
      "div.columns.even",
      h("div.stack", block(found), crowded(owner, found)),
      h("div.stack", missing(owner, api, found), ranking(owner, found)),
    );
  });
  const settable = ["namespace", "speaker", "kind", ...Object.keys(NUMBERS)];
  const options = h(
    "details.options",
    { open: settable.some((name) => current().params[name]) },
    h("summary", "Ask as your agent is set up"),
    filters(
      result,
      !owner.shared && [field("Namespace", input("namespace")), field("Speaker", input("speaker"))],
      field("Kind", select("kind", KINDS)),
      Object.entries(NUMBERS).map(([name, label]) =>
        field(label, input(name, { type: "number", min: 0, step: "any", placeholder: "default" })),
      ),
    ),
  );
  return [messageForm(result, { "data-first": true }), options, result];
}

function block({ block: text }) {
  const title = "What the model is given";
  if (text == null) {
    const advice = "A block is made for a user. These hits join theirs if the service lists this scope in shared=.";
    return card(title, null, notice("inbox", "A shared scope has no block", advice));
  }
  if (!text)
    return card(
      title,
      null,
      notice("inbox", "Nothing", "There is no profile and no hit, so the request is left as it is."),
    );
  const onclick = () =>
    navigator.clipboard.writeText(text).then(
      () => toast("Copied."),
      (error) => toast(error.message),
    );
  const copy = h("button.quiet", { type: "button", onclick }, icon("copy"), "Copy");
  const chars = [...text].length;
  const size = `${counted(chars, "character")} · about ${counted(Math.ceil(chars / CHARS_PER_TOKEN), "token")}`;
  return card(title, copy, h("p.size", size), h("pre.block", text.split(/(?<=\n)/).map(blockLine)));
}

/** Sets off each quoted text from the JSON around it. The characters stay as they are. */
function blockLine(line) {
  const parts = line.startsWith("{") && line.match(/^(.*?"text": ?")((?:[^"\\]|\\.)*)(.*)$/s);
  return parts ? h("span.quote", parts[1], h("mark", parts[2]), parts[3]) : h("span", line);
}

function crowded(owner, { profile, profile_left_out: count }) {
  const lines = profile.filter((each) => each.reason).map(({ memory }) => memoryLine(owner, memory, day));
  const advice = h("p.note", "Pin a line to keep it in the profile, or take out those that do not belong.");
  return count > 0 && card("No room in the profile", counted(count, "line"), h("ol.lines", lines), advice);
}

function missing(owner, api, found) {
  const suggestions = region(async ({ find: words, ...params }) => {
    if (!words?.trim()) return verdict(owner, found);
    const { sessions } = await api.get("screens/timeline", { words });
    const about = (id) => href("ask", { ...params, about: id });
    const memories = sessions.flatMap((each) => each.memories).slice(0, SUGGESTIONS);
    const byId = h("a", { href: about(words.trim()) }, "ask about it as an id");
    if (!memories.length) return h("p.note", "No live memory has those words. For one that has expired, ", byId, ".");
    return h(
      "ol.lines",
      memories.map((each) => memoryLine(owner, each, day, about(each.id))),
    );
  });
  const form = filters(suggestions, searchBox("find", "Find it by its words or its id", false));
  form.classList.add("inset");
  return card("Why was a memory not shown?", null, form, suggestions);
}

function ranking(owner, { searched, ranking: all, signals }) {
  const method = settings.by_meaning ? "By words and meaning" : "By words, with no embedder";
  if (!searched) return card("Ranking", null, notice("chat", "No search is made", "This message is small talk."));
  if (!all.length) return card("Ranking", method, notice("search", "No memory matches"));
  const items = all.map((each, at) => placing(owner, each, signals, !at));
  return card("Ranking", method, h("ol.hits.ranking", items));
}
