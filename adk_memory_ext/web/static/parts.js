// The pieces that several screens are made of.

import { current, setParams } from "./address.js";
import { settings } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { number } from "./format.js";

const TYPING_PAUSE_MS = 200;
const TOAST_MS = 5000;
const reading = new Set();

/** Resolves once every region has been drawn, and the regions inside them. */
export async function settled() {
  while (reading.size) await Promise.all(reading);
}

/**
 * An element that shows what `draw(params, element)` resolves to, with a loading state before and an error state instead.
 * Its `reload()` draws it again from the address. Only the latest answer is shown.
 */
export function region(draw) {
  const skeleton = h("div.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));
  const element = h("div.region", { tabindex: -1 }, skeleton);
  let latest = 0;
  element.reload = () => {
    const done = load().finally(() => reading.delete(done));
    reading.add(done);
    return done;
  };
  const load = async () => {
    const mine = ++latest;
    element.setAttribute("aria-busy", "true");
    const content = await draw(current().params, element).catch((error) => failure(error, element.reload));
    if (mine !== latest) return;
    const focused = element.contains(document.activeElement) && document.activeElement;
    fill(element, content).removeAttribute("aria-busy");
    if (focused) {
      const again = focused.id && document.getElementById(focused.id);
      (again && !again.disabled ? again : element).focus({ preventScroll: true });
    }
  };
  element.reload();
  return element;
}

export function notice(symbol, title, ...advice) {
  return h(
    "div.notice",
    icon(symbol),
    h("h3", title),
    advice.map((each) => each && h("p", each)),
  );
}

export function failure(error, retry) {
  const titles = { 401: "This page needs its token", 404: "Not found", 422: "That cannot be shown" };
  const again = !(error.status in titles) && h("button", { type: "button", onclick: retry }, "Try again");
  const element = notice("alert", titles[error.status] ?? "Something went wrong", error.message, again);
  element.setAttribute("role", "alert");
  return element;
}

/** What to show in place of a list whose From is after its To. */
export function backwards({ since, until }) {
  return since && until && since > until && notice("alert", "From is after To", "Swap the two days, or clear one.");
}

export function card(title, aside, ...body) {
  return h("section.card", h("header", h("h2", title), aside && h("div.aside", aside)), body);
}

export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, { dir: "auto" }, text);

export function table(label, head, rows, foot) {
  const parts = [h("thead", h("tr", head)), h("tbody", rows), foot && h("tfoot", foot)];
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, h("table", parts));
}

export const offsetIn = (params) => Math.max(0, Number.parseInt(params.offset) || 0);

/** Previous and Next for a region that reads `offset` from the address. */
export function pager({ total, per_page: size }, params, area) {
  const offset = offsetIn(params);
  if (!offset && total <= size) return null;
  const turn = async (to) => {
    setParams({ offset: to || null }, { push: true });
    await area.reload();
    if (area.getBoundingClientRect().top < 0) area.scrollIntoView();
  };
  const button = (id, label, to, disabled) =>
    h("button", { id, type: "button", disabled, onclick: () => turn(to) }, label);
  const last = Math.max(0, Math.ceil(total / size) - 1) * size;
  const range = `${number(offset + 1)}–${number(Math.min(offset + size, total))} of ${number(total)}`;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", offset < total ? range : "Past the last page"),
    button("previous", "Previous", Math.min(last, Math.max(0, offset - size)), !offset),
    button("next", "Next", offset + size, offset + size >= total),
  );
}

/** A form whose fields are kept in the address, and which reloads a region as they change. */
export function filters(area, ...fields) {
  let timer;
  const apply = () => {
    if (!form.isConnected) return;
    setParams({ ...Object.fromEntries(new FormData(form)), offset: null });
    area.reload();
  };
  const later = (event) => {
    event.preventDefault();
    area.setAttribute("aria-busy", "true");
    clearTimeout(timer);
    timer = setTimeout(apply, event.target.matches("input") ? TYPING_PAUSE_MS : 0);
  };
  const form = h("form.filters", { role: "search", oninput: later, onsubmit: later }, fields);
  return form;
}

export const field = (label, ...controls) => h("label.field", h("span", { dir: "auto" }, label), controls);

export function input(name, attributes = {}) {
  return h("input", { name, value: current().params[name], autocomplete: "off", ...attributes });
}

export function searchBox(name, label, hasKey = true) {
  const box = input(name, { type: "search", placeholder: label, "aria-label": label, "data-shortcut": hasKey });
  return h("div.search", icon("search"), box, hasKey && h("kbd", { "aria-hidden": "true" }, "/"));
}

/** `options` are pairs of a value and its label. */
export function select(name, options, chosen = current().params[name] ?? "") {
  return h(
    "select",
    { name },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/** A button that changes memories, and so is switched off in read-only mode. */
export function action(selector, symbol, label, onclick, attributes = {}) {
  const off = settings.read_only && { disabled: true, title: "The inspector is read-only" };
  return h(`button${selector}`, { type: "button", onclick, ...attributes, ...off }, symbol && icon(symbol), label);
}

export const textBox = (name, text) => h("textarea", { name, rows: 4, required: true, dir: "auto" }, text);
export const checkBox = (name, label) => h("label.check", h("input", { type: "checkbox", name }), label);

/**
 * Asks in a modal dialog. `run(values)` is called on confirmation, and its failure is shown in the dialog.
 * A request that has been sent cannot be called back, so from then on the dialog offers no Cancel.
 */
export function dialog({ title, body, confirm, danger = false, run }) {
  const problem = h("div.problem", { role: "alert" });
  const submit = h(danger ? "button.destroy" : "button.primary", confirm);
  const cancel = h("button", { type: "button", onclick: () => box.close() }, "Cancel");
  const onsubmit = async (event) => {
    event.preventDefault();
    setBusy(true);
    try {
      await run(Object.fromEntries(new FormData(form)));
      box.close();
    } catch (error) {
      setBusy(false);
      box.open ? fill(problem, error.message, error.detail) : toast(error.message);
    }
  };
  const progress = h("p.progress", { role: "status" });
  const setBusy = (isBusy) => {
    submit.disabled = cancel.disabled = isBusy;
    box.setAttribute("closedby", isBusy ? "none" : "closerequest");
    fill(problem);
    fill(progress, isBusy && [h("progress"), "Waiting for the database. It has been sent, and cannot be cancelled."]);
  };
  const oncancel = (event) => cancel.disabled && event.preventDefault();
  const form = h(
    "form",
    { onsubmit },
    h("h2", { id: "dialog-title" }, title),
    body,
    problem,
    progress,
    h("footer", cancel, submit),
  );
  const box = h("dialog", { "aria-labelledby": "dialog-title", oncancel, onclose: () => box.remove() }, form);
  document.body.append(box);
  box.showModal();
  (form.querySelector("input, textarea") ?? cancel).focus();
}

let toastTimer;

export function toast(message) {
  const element = fill(document.getElementById("toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), TOAST_MS);
}
