// What people type, in poolctl's notation. Each function throws an error that says what it expects.

const timeUnits: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86400 };

export function parseSeconds(text: string) {
  if (!/^(0|(\d+(\.\d+)?(ms|[smhd]) *)+)$/.test(text)) {
    throw new Error(`"${text}" is not a duration such as 30s, 10m or 1h30m`);
  }
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  return parts.reduce((total, [, number, unit]) => total + Number(number) * timeUnits[unit!]!, 0);
}

export function parseDuration(text: string) {
  const milliseconds = Math.round(parseSeconds(text) * 1000);
  return { seconds: BigInt(Math.floor(milliseconds / 1000)), nanos: (milliseconds % 1000) * 1e6 };
}

export function parseInteger(text: string) {
  if (!/^-?\d{1,9}$/.test(text)) throw new Error(`"${text}" is not a whole number of up to nine digits`);
  return Number(text);
}

export function parseCount(text: string) {
  if (text.startsWith("-")) throw new Error("it cannot be negative");
  return parseInteger(text);
}

export function parseId(text: string) {
  if (!/^[1-9]\d{0,17}$/.test(text)) throw new Error(`"${text}" is not a task's id`);
  return BigInt(text);
}

/** A number, or a size such as 2GiB. */
export function parseAmount(text: string) {
  const [, number, prefix, binary] = /^(\d+(?:\.\d+)?)(?:([KMGT])(i?)B)?$/.exec(text) ?? [];
  if (!number) throw new Error(`"${text}" is not a number, or a size such as 2GiB`);
  return Number(number) * (binary ? 1024 : 1000) ** (prefix ? "KMGT".indexOf(prefix) + 1 : 0);
}

export const parseList = (text: string) => text.split(/[\s,]+/).filter(Boolean);

export function parsePair(text: string): [string, string] {
  const at = text.indexOf("=");
  if (at < 1) throw new Error(`"${text}" is not KEY=VALUE`);
  return [text.slice(0, at), text.slice(at + 1)];
}

/** KEY=VALUE on each line. */
export const parsePairs = (text: string) =>
  Object.fromEntries(text.split(/\r?\n/).filter(Boolean).map(parsePair));

export const parseResources = (text: string) =>
  Object.fromEntries(
    parseList(text)
      .map(parsePair)
      .map(([name, value]) => [name, parseAmount(value)]),
  );
