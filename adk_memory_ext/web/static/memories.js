// How a memory is shown in a list, and the questions that are asked before destroying.

import { href } from "./address.js";
import { h } from "./dom.js";
import { counted, moment, relative } from "./format.js";
import { dialog, tag, toast } from "./parts.js";

const EXCERPT_CHARS = 600;

export const isTurn = (memory) => memory.custom_metadata.kind === "episodic";
export const excerpt = (text) => (text.length > EXCERPT_CHARS + 1 ? `${text.slice(0, EXCERPT_CHARS)}…` : text);

/** A hit may be from one of the shared scopes that are searched with the user's own. */
export function memoryHref(owner, memory) {
  const scope = memory.custom_metadata.shared_scope;
  return href("memory", { ...owner, ...(typeof scope === "string" && { user: scope, shared: "true" }), id: memory.id });
}

/** Who said a turn, or what sort of thing another memory is. */
export function speaker(memory) {
  const { kind, type, memory_speaker: named } = memory.custom_metadata;
  if (kind === "preference") return tag("preference", "accent");
  if (type) return tag(type, "amber");
  if (!isTurn(memory)) return tag("fact", "amber");
  return h(
    memory.role === "user" ? "span.who.user" : "span.who",
    { dir: "auto" },
    (memory.role === "user" && typeof named === "string" ? named : memory.author) ?? memory.role ?? "turn",
  );
}

/** Its namespace and its mark, each after a space. */
export function labels({ custom_metadata: { namespace, profile_mark: mark } }) {
  const tags = [
    namespace && tag(`in ${namespace}`),
    mark === "pinned" && tag("pinned", "accent"),
    mark === "excluded" && tag("not about this user", "red"),
  ];
  return tags.filter(Boolean).map((each) => [" ", each]);
}

/** `to` is where it leads. The matches among a memory's `pieces` are marked. */
export function memoryLine(owner, memory, when = moment, to = memoryHref(owner, memory)) {
  const text = memory.pieces?.map((piece, at) => (at % 2 ? h("mark", piece) : piece)) ?? excerpt(memory.text);
  const { expire_time: expires } = memory.custom_metadata;
  return h(
    "li",
    h(
      "a.line",
      { href: to },
      h("span.speaker", speaker(memory)),
      h(
        memory.role === "model" && isTurn(memory) ? "span.text.reply" : "span.text",
        h("bdi", text),
        labels(memory),
        expires && [" ", tag(`expires ${relative(expires)}`)],
      ),
      h("time", { datetime: memory.timestamp }, when(memory.timestamp)),
    ),
  );
}

export const FINAL = "This cannot be undone.";

export const STAYS_OUT = "Importing an earlier export will not bring it back: erased data stays out of this database.";

/** An id that was pasted may have a space around it, and one that was stored may too. */
export function confirmEraseSession(api, sessionId, then) {
  dialog({
    title: "Erase this session?",
    body: [
      h("p", "Every memory of ", h("code", sessionId), ` is destroyed, with its earlier versions. ${FINAL}`),
      h("p", STAYS_OUT),
    ],
    confirm: "Erase session",
    danger: true,
    async run() {
      const erase = async (id) => (await api.post("memories/erase", { session_id: id })).destroyed;
      const trimmed = sessionId.trim();
      const destroyed = (await erase(sessionId)) || (trimmed && trimmed !== sessionId && (await erase(trimmed)));
      if (!destroyed) throw new Error("No such session is stored for this user. Check the user and the id.");
      toast(`Erased ${counted(destroyed)}.`);
      then();
    },
  });
}
