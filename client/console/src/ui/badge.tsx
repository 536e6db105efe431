const tones = {
  busy: ["running"],
  good: ["succeeded", "ready", "active"],
  bad: ["failed", "timed_out", "interrupted", "unreachable", "lost", "saturated"],
  warn: ["waiting", "held", "paused", "draining", "drained", "shutdown", "stop", "tidying"],
};

export const toneOf = (state: string) =>
  Object.entries(tones).find(([, states]) => states.includes(state))?.[0] ?? "plain";

/** The state of a task, pool, node or schedule. */
export function Badge({ state }: { state: string }) {
  return (
    <span class="badge" data-tone={toneOf(state)}>
      {state.replaceAll("_", " ")}
    </span>
  );
}
