// A table for each type of record, with filters and totals.

import { href, setParams } from "../address.js";
import { h } from "../dom.js";
import { counted, decimal, moment, number, placesIn } from "../format.js";
import { excerpt } from "../memories.js";
import { backwards, field, filters, input, notice, offsetIn, pager, region, select, table } from "../parts.js";

const TOTALS = { sum: "Sum", mean: "Mean", min: "Lowest", max: "Highest" };
const MEAN_PLACES = 2;

/** It makes no sense to add up years. No schema tells them from amounts, so the reader can overrule this. */
const isYear = ({ name }, { totals }) =>
  ["min", "max"].every((end) => (/year/i.test(name) ? /^[12]\d{3}$/ : /^(19|20)\d\d$/).test(totals[name]?.[end])) &&
  !placesIn(totals[name].sum);

/** It has the places of the numbers that it is the mean of, and a few more if they are not 0. */
const mean = ({ mean: value, sum }) => decimal(value, placesIn(sum), placesIn(sum) + MEAN_PLACES);

export function records(owner, api) {
  return region(async (params) => {
    const { types } = await api.get("screens/record-types");
    if (!types.length) {
      const advice = [
        "Records are events that must be kept exactly, such as trades. An agent writes them with ",
        h("code", "RecordType"),
        ".",
      ];
      return h("section.card", notice("inbox", "No records", advice));
    }
    const type = types.find((each) => each.name === params.type) ?? types[0];
    const chips = types.map(({ name, count }) =>
      h(
        "a.chip",
        { href: href("records", { ...owner, type: name }), "aria-current": name === type.name && "true" },
        h("bdi", name),
        h("small", number(count)),
      ),
    );
    const result = region((wanted, area) => rows(owner, api, type, wanted, area));
    const form = filters(
      result,
      type.fields.map(control),
      field("From", input("since", { type: "date" })),
      field("To", input("until", { type: "date" })),
      field("Group by", select("group_by", [["", "Nothing"], ...type.groupings.map((name) => [name, name])])),
    );
    return [h("nav.chips", { "aria-label": "Types" }, chips), form, h("section.card", result)];
  });
}

function control({ name, kind, choices }) {
  if (choices.length)
    return field(name, select(`is.${name}`, [["", "Any"], ...choices.map((each) => [String(each), String(each)])]));
  if (kind === "time") {
    const form = { placeholder: "2025-05 or 2025-05-03", size: 18 };
    return field(name, input(`is.${name}`, form));
  }
  if (kind === "boolean")
    return field(
      name,
      select(`is.${name}`, [
        ["", "Any"],
        ["true", "true"],
        ["false", "false"],
      ]),
    );
  if (kind !== "number") return field(name, input(`is.${name}`, { placeholder: "equals", size: 8 }));
  const bound = (end) =>
    input(`${end}.${name}`, { type: "number", step: "any", placeholder: end, "aria-label": `${name} ${end}` });
  return field(name, h("span.range", bound("min"), bound("max")));
}

function conditions(fields, params) {
  const condition = ({ name }) => {
    const range = ["min", "max"].map((end) => [end, params[`${end}.${name}`]]).filter(([, value]) => value);
    return [name, params[`is.${name}`] || (range.length > 0 && Object.fromEntries(range))];
  };
  return Object.fromEntries(fields.map(condition).filter(([, wanted]) => wanted));
}

async function rows(owner, api, { name: type, fields }, params, area) {
  if (backwards(params)) return backwards(params);
  const { since, until, order = "newest", group_by } = params;
  const found = await api.post("screens/records", {
    type,
    where: conditions(fields, params),
    ...{ since, until, order, group_by, offset: offsetIn(params) },
  });
  if (!found.count) {
    const clear = h("a", { href: href("records", { ...owner, type }) }, "Clear filters");
    return notice("search", "No record matches", "Text must match whole, in any case.", clear);
  }
  const years = params.sum ? [] : fields.filter((each) => isYear(each, found)).map((each) => each.name);
  const columns = group_by ? fields.filter(({ name, kind }) => kind === "number" && !years.includes(name)) : fields;
  // A list or a dict cannot be sorted or added up, but is shown.
  const isColumn = (key) => fields.some(({ name }) => name === key || name.startsWith(`${key}.`));
  const others = [...new Set(found.records.flatMap(({ cells }) => Object.keys(cells)))].filter((key) => !isColumn(key));
  const heading = (selector, id, label, up, down) => {
    const onclick = () => {
      setParams({ order: order === down ? up : down, offset: null });
      area.reload();
    };
    const sort = (order === up && "ascending") || (order === down && "descending");
    return h(selector, { "aria-sort": sort }, h("button.sort", { id, type: "button", onclick }, h("bdi", label)));
  };
  const head = columns.map(({ name, kind }, at) =>
    heading(kind === "number" ? "th.number" : "th", `by-${at}`, group_by ? `Sum of ${name}` : name, name, `-${name}`),
  );
  const total = ({ totals, totals_by_unit }, part) =>
    columns.map(({ name, kind }) => {
      if (["sum", "mean"].includes(part) && years.includes(name)) return h("td");
      const shown = (each) => each[part] != null && (part === "mean" ? mean(each) : decimal(each[part]));
      const inUnit = ([unit, each]) => h("div", shown(each), " ", h("bdi", unit));
      const whole = kind === "number" && Object.hasOwn(totals, name);
      return h("td.number", whole ? shown(totals[name]) : Object.entries(totals_by_unit[name] ?? {}).map(inUnit));
    });
  const summary = h(
    "p.note.summary",
    counted(found.count, "record"),
    found.unreadable > 0 && `, and ${number(found.unreadable)} with no readable value`,
    years.length > 0 && [
      [". Taken for years: ", h("bdi", years.join(", ")), ". "],
      h("a", { href: href("records", { ...params, sum: "all" }) }, "Add up anyway"),
    ],
  );
  if (group_by) {
    const group = ({ key, count, ...sums }) =>
      h("tr", h("td", h("bdi", String(key ?? "None"))), h("td.number", number(count)), total(sums, "sum"));
    const foot = h(
      "tr",
      h("th", { scope: "row" }, "All"),
      h("td.number", number(found.count)),
      total(found, "sum"),
    );
    const first = [h("th", h("bdi", group_by)), h("th.number", "Records")];
    return [summary, table("Groups", [first, head], found.groups.map(group), foot), pager(found, params, area)];
  }
  const record = ({ id, time, cells }) =>
    h(
      "tr",
      h("td.when", h("a.whole-row", { href: href("memory", { ...owner, id }) }, moment(time))),
      columns.map(({ name, kind }) => cell(kind, Object.hasOwn(cells, name) ? cells[name] : null)),
      others.map((name) => cell("text", Object.hasOwn(cells, name) ? cells[name] : null)),
    );
  const foot =
    columns.some(({ kind }) => kind === "number") &&
    Object.entries(TOTALS).map(([part, label]) => h("tr", h("th", { scope: "row" }, label), total(found, part), others.map(() => h("td"))));
  const first = heading("th", "by-time", "Recorded", "oldest", "newest");
  return [summary, table("Records", [first, head, others.map((name) => h("th", h("bdi", name)))], found.records.map(record), foot), pager(found, params, area)];
}

function cell(kind, text) {
  if (kind === "number") return h("td.number", text == null ? "–" : decimal(text));
  return h("td", h("bdi", text == null ? "–" : excerpt(text)));
}
