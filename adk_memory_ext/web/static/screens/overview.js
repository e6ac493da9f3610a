// Every app, user and shared scope.

import { current, href, setParams } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { moment, number, relative } from "../format.js";
import { field, filters, notice, offsetIn, pager, region, searchBox, select, table, tag } from "../parts.js";

const TOTALS = ["Apps", "Users", "Shared scopes", "Memories"];

export function overview() {
  const totals = TOTALS.map(() => h("dd", "–"));
  const apps = select("app", [["", "All apps"], ...[current().params.app].filter(Boolean).map((name) => [name, name])]);
  const list = region(async (params) => {
    const found = await get("/overview", {
      text: params.text,
      app: params.app,
      order: params.order,
      offset: offsetIn(params),
    });
    [found.apps.length, found.users, found.shared, found.memories].forEach((count, at) =>
      fill(totals[at], number(count)),
    );
    const chosen = apps.value;
    const options = found.apps.map(([name, count]) => h("option", { value: name }, `${name} (${number(count)})`));
    fill(apps, h("option", { value: "" }, "All apps"), options).value = chosen;
    if (!found.apps.length) {
      const command = h("code", "adk-memory demo demo.db");
      return notice("inbox", "No memories yet", "Users appear here once an agent saves to this database.", [
        "To look around first, fill another with ",
        command,
      ]);
    }
    if (!found.total)
      return notice("search", "Nobody matches", "Type part of an app’s, a user’s or a scope’s name, or a whole session id.");
    const sortable = (selector, label, order, direction) => {
      const onclick = () => {
        setParams({ order, offset: null });
        list.reload();
      };
      const sort = (params.order ?? "recent") === order && direction;
      return h(
        selector,
        { "aria-sort": sort },
        h("button.sort", { id: `by-${order}`, type: "button", onclick }, label),
      );
    };
    const head = [
      sortable("th", "User or scope", "name", "ascending"),
      h("th", "App"),
      sortable("th.number", "Memories", "memories", "descending"),
      sortable("th.number", "Last activity", "recent", "descending"),
    ];
    const rows = found.scopes.map((each) => row(each, found.session_id));
    return [table("Users and shared scopes", head, rows), pager(found, params, list)];
  });
  return [
    h("div.heading", h("h1", "Overview")),
    h(
      "dl.totals",
      TOTALS.map((label, at) => h("div", h("dt", label), totals[at])),
    ),
    filters(list, searchBox("text", "Search users and scopes, or paste a session id"), field("App", apps)),
    h("section.card", list),
  ];
}

function row({ app_name: app, user_id: user, shared, memories, last_written: last }, session) {
  const initial = h(shared ? "span.avatar.shared" : "span.avatar", { "aria-hidden": "true" }, [...user.trim()][0]);
  const to = href("user", { app, user, shared: shared ? "true" : null, session_id: session });
  const link = h("a.whole-row", { href: to }, h("bdi", user));
  return h(
    "tr",
    h("td", h("div.person", initial, link, shared && tag("shared", "accent"), session && tag("has this session"))),
    h("td.muted", h("bdi", app)),
    h("td.number", number(memories)),
    h("td.number.muted", last ? h("time", { datetime: last, title: moment(last) }, relative(last)) : "–"),
  );
}
