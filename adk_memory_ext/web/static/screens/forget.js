// Forgetting by topic, exporting, and erasing a session or the user.

import { current, href, replaceWith, setParams } from "../address.js";
import { fill, h, icon } from "../dom.js";
import { counted, day, moment, number } from "../format.js";
import { FINAL, STAYS_OUT, confirmEraseSession, excerpt, speaker } from "../memories.js";
import { action, card, dialog, field, notice, region, tag, toast } from "../parts.js";

const ROWS_AT_ONCE = 200;
const REASONS = {
  mentions: "mentions it",
  meaning: "close in meaning",
  reply: "a reply",
  follows: "follows on",
  source: "a source",
  derived: "derived from it",
  earlier: "an earlier value",
};

/** The last topic and the ids that were unticked, which last until the browser's tab is closed. */
function draftOf(owner) {
  const key = JSON.stringify(["forget", owner]);
  return {
    read: () => JSON.parse(sessionStorage.getItem(key)) ?? { spared: [] },
    write: (topic, spared) => sessionStorage.setItem(key, JSON.stringify({ topic, spared })),
    clear: () => sessionStorage.removeItem(key),
  };
}

export function forget(owner, api) {
  const draft = draftOf(owner);
  if (!current().params.topic && draft.read().topic) setParams({ topic: draft.read().topic });
  const preview = region(async ({ topic }) => {
    if (!topic?.trim()) {
      draft.clear();
      return notice(
        "search",
        "Name a topic or a person",
        "You will see all that is about it, and choose what goes. Nothing changes until you confirm.",
      );
    }
    const { memories, incomplete } = await api.post("memories/forget/preview", { topic });
    const found = memories.length
      ? choice(owner, api, topic, memories)
      : notice("inbox", "Nothing is about that", "Try another word for it, or a name.");
    const advice = "The embedder has failed or is behind, so what tells of this in other words may be missing.";
    return incomplete ? h("div", notice("alert", "The list may be incomplete", advice), found) : found;
  });
  const box = h("input", {
    value: current().params.topic,
    placeholder: "Such as “my knee” or “Ines”",
    autocomplete: "off",
    "aria-label": "Topic",
    "data-shortcut": true,
  });
  const onsubmit = (event) => {
    event.preventDefault();
    setParams({ topic: box.value });
    preview.reload();
  };
  return h(
    "div.columns",
    card("Forget a topic", null, h("form.prompt.inset", { onsubmit }, box, h("button.primary", "Preview")), preview),
    h("aside.stack", exporting(api), erasingSession(owner, api), erasingUser(owner, api)),
  );
}

const remark = (label, text) => h("small", label, h("bdi", excerpt(String(text))));

function choice(owner, api, topic, memories) {
  const [draft, ids] = [draftOf(owner), memories.map((memory) => memory.id)];
  const spared = new Set(draft.read().spared);
  const chosen = new Set(ids.filter((id) => !spared.has(id)));
  const about = ["about “", h("bdi", topic), "”"];
  const list = h("ol.choices");
  const status = h("span", { role: "status" });
  const all = h("input", { type: "checkbox", "aria-label": "Choose all", onchange: () => chooseAll(all.checked) });
  const more = h("button.more", { type: "button", onclick: showMore });
  const submit = action(".destroy", "trash", "Forget", confirm);
  const isOff = submit.disabled;

  function update() {
    all.checked = chosen.size === memories.length;
    all.indeterminate = !all.checked && chosen.size > 0;
    submit.disabled = isOff || !chosen.size;
    fill(status, `${number(chosen.size)} of ${number(memories.length)} chosen `, about);
    for (const id of ids) spared[chosen.has(id) ? "delete" : "add"](id);
    draft.write(topic, [...spared]);
  }
  function chooseAll(wanted) {
    for (const { id } of memories) chosen[wanted ? "add" : "delete"](id);
    for (const box of list.querySelectorAll("input")) box.checked = wanted;
    update();
  }
  function row(memory) {
    const { why, status: hidden, reason, current_text: now, other_texts: others } = memory.custom_metadata;
    const onchange = (event) => {
      chosen[event.target.checked ? "add" : "delete"](memory.id);
      update();
    };
    const about = h(
      "span.about",
      h("span.text", { dir: "auto" }, excerpt(memory.text)),
      h(
        "span.meta",
        speaker(memory),
        h("time", moment(memory.timestamp)),
        tag(REASONS[why] ?? why),
        hidden && tag(String(hidden), "red"),
      ),
      reason && remark("Reason: ", reason),
      now && remark("Its current text goes too: ", now),
      [others ?? []].flat().map((text) => remark("This version goes too: ", text)),
    );
    return h("li", h("label", h("input", { type: "checkbox", checked: chosen.has(memory.id), onchange }), about));
  }
  function showMore() {
    list.append(...memories.slice(list.children.length, list.children.length + ROWS_AT_ONCE).map(row));
    const left = memories.length - list.children.length;
    fill(more, `Show more (${number(left)})`).hidden = !left;
  }
  function confirm() {
    dialog({
      title: [`Forget ${counted(chosen.size)} about “`, h("bdi", topic), "”?"],
      body: h("p", `They are destroyed, and what is not ticked stays. ${FINAL}`),
      confirm: `Forget ${counted(chosen.size)}`,
      danger: true,
      async run() {
        const { destroyed } = await api.post("memories/forget", { memory_ids: [...chosen] });
        toast(`Forgot ${counted(destroyed)}.`);
        draft.clear();
        replaceWith(href("forget", owner)); // The topic leaves the address too.
      },
    });
  }
  showMore();
  update();
  return [list, more, h("footer.confirm", h("label", all, status), submit)];
}

function exporting(api) {
  const onclick = async () => {
    button.disabled = true;
    try {
      const response = await api.raw("GET", "memories/export");
      const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
      const address = URL.createObjectURL(await response.blob());
      h("a", { href: address, download: name }).click();
      URL.revokeObjectURL(address);
    } catch (error) {
      toast(error.message);
    }
    button.disabled = false;
  };
  const button = h("button", { type: "button", onclick }, icon("download"), "Download");
  return card(
    "Export",
    null,
    h(
      "div.panel",
      h("p", "Every memory and version, as JSON Lines that ", h("code", "adk-memory import"), " reads."),
      h("p", "It is no way to undo an erasure: what is erased stays out of this database, even if it is imported."),
      button,
    ),
  );
}

function erasingSession(owner, api) {
  const recent = h("datalist", { id: "sessions" });
  // The list only saves typing, so the form works without it.
  api.get("screens/timeline").then(
    ({ sessions }) =>
      fill(
        recent,
        sessions.map(({ session_id: id, last }) => id && h("option", { value: id }, day(last))),
      ),
    () => {},
  );
  const box = h("input", { list: "sessions", required: true, autocomplete: "off", placeholder: "Pick or paste an id" });
  const onsubmit = (event) => {
    event.preventDefault();
    confirmEraseSession(api, box.value, () => replaceWith(href("forget", owner)));
  };
  const submit = action(".danger", "trash", "Erase session", null, { type: "submit" });
  return card("Erase a session", null, h("form.panel", { onsubmit }, field("Session", box), recent, submit));
}

function erasingUser(owner, api) {
  const who = owner.shared ? "scope" : "user";
  const confirm = () =>
    dialog({
      title: `Erase this ${who}?`,
      body: [
        h(
          "p",
          "Every memory of ",
          h("strong", h("bdi", owner.user)),
          " in ",
          h("strong", h("bdi", owner.app)),
          ` is destroyed. ${FINAL}`,
        ),
        h("p", STAYS_OUT),
        field(
          "Type “erase” to confirm",
          h("input", { required: true, pattern: "[Ee]rase|ERASE", autocomplete: "off" }),
        ),
      ],
      confirm: "Erase everything",
      danger: true,
      async run() {
        const { destroyed } = await api.post("memories/erase", { everything: true });
        if (!destroyed) throw new Error(`No such ${who} has memories in this app. Check the name in the overview.`);
        toast(`Erased ${counted(destroyed)}.`);
        draftOf(owner).clear();
        replaceWith(href(""));
      },
    });
  const advice = h("p", "Destroys all their memories in this app. ADK’s own sessions are not touched.");
  return card(`Erase this ${who}`, null, h("div.panel", advice, action(".danger", "trash", `Erase ${who}`, confirm)));
}
