import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import { sleep } from "../lib/async";
import { useLatest } from "../lib/store";
import { type Change, lastChange } from "./feed";

export interface Query<T> {
  /** The last answer, which stays while the next is on its way or if that fails. */
  data?: T;
  error?: unknown;
  /** `data` is only the start of the first answer. */
  isPartial?: boolean;
  refresh: () => void;
}

interface Reading<T> {
  previous?: T;
  showPart: (part: T) => void;
}

// After each read, a query rests this many times as long, so that an open tab costs the daemon little.
const restFactor = 5;
const longestRestMilliseconds = 30_000;

export const never = () => false;
export const whenTasksChange = (change: Change) => change.anyTask || change.taskIds.length > 0;

/** Reads now, afresh when the key changes, and again after each change that makes the answer stale. */
export function useQuery<T>(
  key: string,
  read: (options: { signal: AbortSignal }, reading: Reading<T>) => Promise<T>,
  isStale: (change: Change, data: T) => boolean,
): Query<T> {
  const latest = useLatest({ read, isStale });
  const [answer, setAnswer] = useState<Omit<Query<T>, "refresh"> & { key: string }>();
  const refresh = useRef(() => {});

  useLayoutEffect(() => {
    const abort = new AbortController();
    const { signal } = abort;
    let data: T | undefined;
    let error: unknown;
    let isWanted = false;
    let isBusy = false;

    function showPart(part: T) {
      if (data === undefined && !signal.aborted) setAnswer({ key, data: part, isPartial: true });
    }

    async function run() {
      for (isBusy = true; isWanted && !signal.aborted;) {
        isWanted = false;
        const start = performance.now();
        try {
          data = await latest.current.read({ signal }, { previous: data, showPart });
          error = undefined;
        } catch (thrown) {
          error = thrown;
        }
        if (!signal.aborted) setAnswer({ key, data, error });
        if (!error) await sleep(Math.min(restFactor * (performance.now() - start), longestRestMilliseconds));
      }
      isBusy = false;
    }

    const want = (refresh.current = () => {
      isWanted = true;
      if (!isBusy) void run();
    });
    want();
    const unsubscribe = lastChange.subscribe((change) => {
      if (!change) return;
      if (change.isFirst || error || data === undefined || latest.current.isStale(change, data)) want();
    });
    return () => {
      unsubscribe();
      abort.abort();
    };
  }, [key, latest]);

  return { ...(answer?.key === key && answer), refresh: useCallback(() => refresh.current(), []) };
}
