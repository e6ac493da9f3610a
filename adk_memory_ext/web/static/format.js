// Numbers and times. Times are in the service's zone, as they are for the model.

import { settings } from "./api.js";

const UNITS = { year: 31_536_000, month: 2_592_000, day: 86_400, hour: 3_600, minute: 60 };
const formats = new Map();

export const number = (value) => value.toLocaleString();
export const counted = (count, one = "memory", many = one === "memory" ? "memories" : `${one}s`) =>
  `${number(count)} ${count === 1 ? one : many}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const MOST_PLACES = 100;
export const placesIn = (text) => text.split(".")[1]?.length ?? 0;

/** A number that came as text. `Intl` formats such text without rounding it to a float. 2026 gets no separator. */
export function decimal(text, least = placesIn(text), most = least) {
  const [fewest, utmost] = [least, most].map((places) => Math.min(places, MOST_PLACES));
  const options = { minimumFractionDigits: fewest, maximumFractionDigits: utmost, useGrouping: "min2" };
  return /^-?\d+(\.\d+)?$/.test(text) ? new Intl.NumberFormat(undefined, options).format(text) : text;
}

function formatted(time, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) {
    formats.set(key, new Intl.DateTimeFormat(undefined, { timeZone: settings.timezone, ...options }));
  }
  return formats.get(key).format(new Date(time));
}

export const day = (time) => formatted(time, { weekday: "short", day: "numeric", month: "short", year: "numeric" });
export const clock = (time) => formatted(time, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const moment = (time) => `${formatted(time, { dateStyle: "medium" })}, ${clock(time)}`;

/** A calendar day such as "2025-05-03", which is in no zone. */
export const date = (text, options = { dateStyle: "medium" }) => formatted(text, { ...options, timeZone: "UTC" });

/** Such as "3 days ago" or "in 2 hours". */
export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, each]) => Math.abs(seconds) >= each) ?? [];
  if (!unit) return seconds > 0 ? "in under a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit);
}
