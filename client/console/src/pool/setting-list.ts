// The settings that the console shows and changes, and how each is written.
import type { MessageInitShape } from "@bufbuild/protobuf";
import { Growth, Policy, type PoolConfig, type PoolConfigSchema, Sizing } from "poold/pool_pb";
import { exactDuration, seconds, word } from "../lib/format";
import { parseCount, parseDuration } from "../lib/parse";

export type ConfigChange = MessageInitShape<typeof PoolConfigSchema>;

export interface Setting {
  name: string;
  label: string;
  hint?: string;
  options?: string[];
  show: (config: PoolConfig) => string;
  parse: (text: string) => ConfigChange;
}

function counted(
  name: "core" | "max" | "retries" | "keyLimit" | "ownerQuota",
  label: string,
  hint?: string,
): Setting {
  return {
    name,
    label,
    hint,
    show: (config) => `${config[name] ?? 0}`,
    parse: (text) => ({ [name]: parseCount(text) }),
  };
}

function timed(name: "keepAlive" | "timeout", label: string, hint: string): Setting {
  const show = (config: PoolConfig) => exactDuration(seconds(config[name]));
  return { name, label, hint, show, parse: (text) => ({ [name]: parseDuration(text) }) };
}

/** The enum's first value after UNSPECIFIED is the default. */
function chosen(name: "policy" | "growth" | "sizing", label: string, names: Record<number, string>): Setting {
  const options: string[] = [];
  while (names[options.length + 1]) options.push(word(names, options.length + 1));
  const show = (config: PoolConfig) => word(names, config[name] ?? 1);
  return { name, label, options, show, parse: (text) => ({ [name]: options.indexOf(text) + 1 }) };
}

export const settings: Setting[] = [
  counted("core", "Core", "Workers that stay when idle"),
  counted("max", "Max", "The most workers"),
  {
    name: "queue",
    label: "Queue",
    hint: 'A number, or "unbounded"',
    show: ({ capacity }) => (capacity.case === "queue" ? `${capacity.value}` : "unbounded"),
    parse: (text) => ({
      capacity:
        text === "unbounded"
          ? { case: "unboundedQueue", value: true }
          : { case: "queue", value: parseCount(text) },
    }),
  },
  chosen("policy", "Policy", Policy),
  chosen("growth", "Growth", Growth),
  chosen("sizing", "Sizing", Sizing),
  timed("keepAlive", "Keep-alive", "For idle workers above core"),
  timed("timeout", "Timeout", "The default for tasks; 0 is none"),
  counted("retries", "Retries", "The default for tasks"),
  counted("keyLimit", "Key limit", "Running tasks per key; 0 is no limit"),
  counted("ownerQuota", "Owner quota", "Unfinished tasks per owner; 0 is no limit"),
  {
    name: "fairShare",
    label: "Fair share",
    options: ["off", "on"],
    show: (config) => (config.fairShare ? "on" : "off"),
    parse: (text) => ({ fairShare: text === "on" }),
  },
];
