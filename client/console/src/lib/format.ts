// Values as people read them.
import { type Duration, type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const clock = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const count = (value: number | bigint) => whole.format(value);
export const compact = (value: number | bigint) => short.format(value);
export const plural = (value: number | bigint, noun: string) =>
  `${count(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;
export const sum = (values: (number | bigint)[]) => values.reduce<number>((all, one) => all + Number(one), 0);
export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** An enum's value in the manual's spelling, such as "timed_out". */
export const word = (names: Record<number, string>, value: number) =>
  (names[value] ?? "unknown").toLowerCase();

export const seconds = (duration?: Duration) =>
  duration ? Number(duration.seconds) + duration.nanos / 1e9 : 0;
export const dateTime = (time: Timestamp) => clock.format(timestampMs(time));

export function duration(total: number): string {
  if (total <= 0) return "0s";
  if (total < 0.001) return `${Math.round(total * 1e6)}µs`;
  if (total < 0.9995) return `${Math.round(total * 1000)}ms`;
  if (total < 9.95) return `${Number(total.toFixed(1))}s`;
  const rounded = Math.round(total);
  const pair = (large: number, largeUnit: string, small: number, smallUnit: string) => {
    const rest = Math.floor((rounded % large) / small);
    return `${Math.floor(rounded / large)}${largeUnit}${rest ? ` ${rest}${smallUnit}` : ""}`;
  };
  if (rounded < 60) return `${rounded}s`;
  if (rounded < 3600) return pair(60, "m", 1, "s");
  return rounded < 86400 ? pair(3600, "h", 60, "m") : pair(86400, "d", 3600, "h");
}

/** For a setting, which must not be rounded. */
export function exactDuration(total: number) {
  let rest = Math.round(total * 1000);
  const parts = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 }).flatMap(
    ([unit, length]) => {
      const number = Math.floor(rest / length);
      rest %= length;
      return number ? `${number}${unit}` : [];
    },
  );
  return parts.join(" ") || "0s";
}

export function size(bytes: number | bigint) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(Number(bytes), 1)) / 10), units.length - 1);
  return `${Number((Number(bytes) / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export const amount = (resource: string, value: number) => (resource === "mem" ? size(value) : count(value));

/** Spells out control characters, and those that reorder text, so that users' text cannot disguise itself. */
export function printable(text: string) {
  return text.replace(/(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

export const pairs = (map: Record<string, string>) =>
  Object.entries(map)
    .map(([key, value]) => `${key}=${value}`)
    .sort();
