// What became of a memory for a message: its rank, why it was left out, and what the model got of it.

import { h } from "./dom.js";
import { capitalized, counted, moment } from "./format.js";
import { excerpt, labels, memoryHref, speaker } from "./memories.js";
import { tag } from "./parts.js";

const FAINTEST = 0.005; // A weaker signal would read as 0.00.
const WITHHELD_CHARS = 160;
const LABELS = {
  beyond_limit: "beyond the limit",
  turns_share: "over the turns’ share",
  repeat: "a repeat",
  without_later: "its later statement is out",
  standing: "profile only",
  other_namespace: "in another namespace",
  no_match: "no word in common",
};

/** A text, with what the model was not given of it set apart. */
export function givenText(text, given) {
  if (!given || given === text) return excerpt(text);
  const withheld = (part) => {
    if (!part.trim()) return part;
    const rest = part.length - WITHHELD_CHARS;
    const shown = rest > 0 ? `${part.slice(0, WITHHELD_CHARS)}… (${counted(rest, "more character")}) ` : part;
    return h("del", { title: "The model is not given this part" }, shown);
  };
  const parts = [];
  let done = 0;
  for (const piece of given.split("…").map((each) => each.trim())) {
    const at = piece ? text.indexOf(piece, done) : -1;
    if (at < 0) {
      parts.push(piece); // Encoded data is given as a placeholder, which is not in the text.
      continue;
    }
    parts.push(withheld(text.slice(done, at)), piece);
    done = at + piece.length;
  }
  return [parts, withheld(text.slice(done))];
}

function signalList(signals, meanings) {
  const shown = Object.entries(signals).filter(([, value]) => Math.abs(value) >= FAINTEST);
  const largest = Math.max(...shown.map(([, value]) => Math.abs(value)));
  const signal = ([name, value]) =>
    h(
      "div",
      h("dt", capitalized(name.replaceAll("_", " "))),
      h(
        "dd.amount",
        h("span.track", h(value < 0 ? "i.negative" : "i", { "--share": Math.abs(value) / largest })),
        `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`,
      ),
      h("dd", meanings[name]),
    );
  return h("dl.signals", shown.sort(([, a], [, b]) => b - a).map(signal));
}

export function placing(owner, { memory, rank, score, signals, reason, because, given, ...rest }, meanings, open) {
  const place = owner.shared ? "returned" : rest.in_profile ? "in the profile" : "in the block";
  const text = memory && givenText(memory.text, given);
  const isCut = [text].flat(2).some((part) => part?.nodeName === "DEL");
  return h(
    "li",
    h(
      "div.meta",
      rank && h("strong.score", `#${rank}`),
      score && h("span", { title: "Score, from 0 to 1" }, score.toFixed(2)),
      memory && [
        speaker(memory),
        h("time", moment(memory.timestamp)),
        labels(memory),
        !owner.shared && memory.custom_metadata.shared_scope && tag(`shared: ${memory.custom_metadata.shared_scope}`),
      ],
      rest.outdated && tag("outdated", "red"),
      reason ? tag(`left out: ${LABELS[reason] ?? reason.replaceAll("_", " ")}`, "amber") : tag(place, "accent"),
    ),
    memory && h("a.text", { href: memoryHref(owner, memory), dir: "auto" }, text),
    isCut && h("small", "The model is not given what is struck through."),
    reason && h("p.because", because),
    Object.keys(signals).length > 0 &&
      h("details", { open }, h("summary", "Why this score"), signalList(signals, meanings)),
  );
}
