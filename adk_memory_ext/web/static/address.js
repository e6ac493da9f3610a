// All that a screen shows is in the address's fragment, as #/SCREEN?NAME=VALUE.

import { queryOf } from "./api.js";

export function current() {
  const [, screen = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)$/s) ?? [];
  return { screen, params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(screen, params = {}) {
  return `#/${screen}?${queryOf(params)}`.replace(/\?$/, "");
}

/** Changes the address without drawing the screen again. With `push`, Back undoes it. */
export function setParams(changes, { push = false } = {}) {
  const { screen, params } = current();
  history[push ? "pushState" : "replaceState"](null, "", href(screen, { ...params, ...changes }));
}

/** Draws the screen at an address, which takes the place of the present one in the history. */
export function replaceWith(address) {
  history.replaceState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** Notes something with this step of the history, so that Back and a reload find it. */
export function remember(values) {
  history.replaceState({ ...history.state, ...values }, "");
}

/** Reads the screen anew, and stays at the same place in it. */
export function refresh() {
  remember({ scroll: scrollY });
  dispatchEvent(new Event("hashchange"));
}
