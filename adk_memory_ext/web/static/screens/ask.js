// The block that preload_memory would give the model for a message, and why each hit is in it.

import { current, href, setParams } from "../address.js";
import { settings } from "../api.js";
import { h, icon } from "../dom.js";
import { capitalized, counted, moment } from "../format.js";
import { excerpt, memoryHref, speaker } from "../memories.js";
import { card, notice, region, tag, toast } from "../parts.js";

const EXAMPLES = ["Where do I live?", "Suggest somewhere for dinner", "What did we talk about last time?"];
const CHARS_PER_TOKEN = 4; // The usual estimate for English.
const FAINTEST = 0.005; // A weaker signal would read as 0.00.
const PLACES = { block: ["in the block", "accent"], profile: ["in the profile", "accent"] };

export function ask(owner, api) {
  const result = region(async ({ message }) => {
    if (!message?.trim()) {
      const examples = EXAMPLES.map((each) => h("a.chip", { href: href("ask", { ...owner, message: each }) }, each));
      const advice =
        "Type what the user might say to open a new session. No chat model is called, and the message is not stored.";
      return h("section.card", notice("chat", "See what the model would be given", advice, h("span.chips", examples)));
    }
    const found = await api.post("screens/ask", { message });
    return h("div.columns.even", block(found), hits(owner, found));
  });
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
      "data-first": true,
      onkeydown,
    },
    current().params.message,
  );
  const onsubmit = (event) => {
    event.preventDefault();
    setParams({ message: box.value }, { push: true });
    result.reload();
  };
  return [h("form.prompt", { onsubmit }, box, h("button.primary", "Ask")), result];
}

function block({ block: text, chars }) {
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
  const size = `${counted(chars, "character")} · about ${counted(Math.ceil(chars / CHARS_PER_TOKEN), "token")}`;
  return card(title, copy, h("p.size", size), h("pre.block", text.split(/(?<=\n)/).map(blockLine)));
}

/** Sets off each quoted text from the JSON around it. The characters stay as they are. */
function blockLine(line) {
  const parts = line.startsWith("{") && line.match(/^(.*?"text": ?")((?:[^"\\]|\\.)*)(.*)$/s);
  return parts ? h("span.quote", parts[1], h("mark", parts[2]), parts[3]) : h("span", line);
}

function hits(owner, found) {
  const method = settings.by_meaning ? "By words and meaning" : "By words, with no embedder";
  if (!found.searched) return card("Hits", null, notice("chat", "No search is made", "This message is small talk."));
  if (!found.hits.length) return card("Hits", method, notice("search", "No memory matches"));
  const largest = Math.max(...found.hits.flatMap((hit) => Object.values(hit.signals).map(Math.abs)));
  const signal = ([name, value]) =>
    h(
      "div",
      h("dt", capitalized(name.replaceAll("_", " "))),
      h(
        "dd",
        h("span.track", h(value < 0 ? "i.negative" : "i", { "--share": Math.abs(value) / largest })),
        `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`,
      ),
    );
  const item = ({ memory, score, signals, outdated, question, place }) =>
    h(
      "li",
      h(
        "div.meta",
        h("strong.score", { title: "Score, from 0 to 1" }, score.toFixed(2)),
        speaker(memory),
        h("time", moment(memory.timestamp)),
        outdated && tag("outdated", "red"),
        !owner.shared && memory.custom_metadata.shared_scope && tag(`shared: ${memory.custom_metadata.shared_scope}`),
        !owner.shared && tag(...(PLACES[place] ?? ["left out"])),
      ),
      question && h("p.muted", "In answer to: ", h("bdi", question)),
      h("a.text", { href: memoryHref(owner, memory), dir: "auto" }, excerpt(memory.text)),
      h(
        "dl.signals",
        Object.entries(signals)
          .filter(([, value]) => Math.abs(value) >= FAINTEST)
          .sort(([, a], [, b]) => b - a)
          .map(signal),
      ),
    );
  return card(counted(found.hits.length, "hit"), method, h("ol.hits", found.hits.map(item)));
}
