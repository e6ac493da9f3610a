// Activity over time, as bars that link to their period. The arrow keys move between them.

import { fill, h } from "./dom.js";
import { counted, date, number } from "./format.js";

const TICKS = 5;
const TICK_FORMATS = {
  day: { day: "numeric", month: "short" },
  week: { month: "short", year: "numeric" },
  month: { month: "short", year: "numeric" },
  year: { year: "numeric" },
};

export function activityChart({ unit, bars }, hrefOf) {
  const top = Math.max(...bars.map((bar) => bar.turns + bar.others));
  const resting = `Memories per ${unit}`;
  const caption = h("span", resting);
  const columns = bars.map((bar) => {
    const count = bar.turns + bar.others;
    if (!count) return h("span.bar");
    const period = unit === "day" ? date(bar.since) : `${date(bar.since)} – ${bar.until ? date(bar.until) : ""}`;
    const label = `${period}: ${counted(count)}`;
    const [show, hide] = [() => fill(caption, label), () => fill(caption, resting)];
    return h(
      "a.bar",
      {
        href: hrefOf(bar),
        tabindex: -1,
        "aria-label": label,
        onmouseenter: show,
        onfocus: show,
        onmouseleave: hide,
        onblur: hide,
      },
      bar.others > 0 && h("i.others", { "--share": bar.others / top }),
      bar.turns > 0 && h("i.turns", { "--share": bar.turns / top }),
    );
  });
  const links = columns.filter((column) => column.href);
  links.at(-1).tabIndex = 0;
  const onkeydown = (event) => {
    const at = links.indexOf(event.target);
    const next = links[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: links.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
  const every = Math.ceil(bars.length / TICKS);
  const ticks = bars.map(
    (bar, at) =>
      at % every === 0 &&
      bars.length - at >= every / 2 &&
      h("span", { "--at": (at + 0.5) / bars.length }, date(bar.since, TICK_FORMATS[unit])),
  );
  return h(
    "figure.chart",
    h("div.scale", { "aria-hidden": "true" }, h("span", number(top)), h("span", "0")),
    h("div.bars", { role: "group", "aria-label": resting, onkeydown }, columns),
    h("div.ticks", { "aria-hidden": "true" }, ticks),
    h("figcaption", caption, h("span.key.turns", "Turns"), h("span.key.others", "Facts and records")),
  );
}
