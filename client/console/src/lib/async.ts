export const sleep = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Starts the work whenever the tab comes into view, and aborts it whenever it leaves. Returns what stops that. */
export function whileVisible(work: (signal: AbortSignal) => Promise<void>) {
  let current: AbortController | undefined;
  const update = () => {
    current?.abort();
    if (document.hidden) return;
    const { signal } = (current = new AbortController());
    work(signal).catch((error) => signal.aborted || reportError(error));
  };
  document.addEventListener("visibilitychange", update);
  update();
  return () => {
    document.removeEventListener("visibilitychange", update);
    current?.abort();
  };
}
