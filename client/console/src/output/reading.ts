// Keeps an excerpt of an attempt's output filled.
import { useLayoutEffect, useState } from "preact/hooks";
import { api, isOutage } from "../api/clients";
import { sleep, whileVisible } from "../lib/async";
import { useLatest } from "../lib/store";
import { capacity, Excerpt, type Line } from "./excerpt";

export interface Source {
  id: bigint;
  attempt: number;
}

/** Where an excerpt starts. Without an offset, it is the last of the output. */
export interface Place {
  offset?: number;
}

export interface Shown {
  place: Place;
  lines: Line[];
  start: number;
  end: number;
  isCut: boolean;
}

// Of a browser's six connections to a host, the feed takes one, and other calls need some.
const followerLocks = ["poold.output.1", "poold.output.2", "poold.output.3"];
const retryMilliseconds = 1000;
const drawMilliseconds = 100;

/** Does the work if one of the locks, which all tabs share, is free. */
async function asFollower(work: () => Promise<void>) {
  for (const name of followerLocks) {
    if (await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && work().then(() => true)))
      return true;
  }
  return false;
}

async function sizeOf(source: Source, signal: AbortSignal) {
  let size = 0;
  for await (const { nextOffset } of api.tasks.readOutput({ ...source, tailLines: 0 }, { signal }))
    size = Number(nextOffset);
  return size;
}

/** Reads on from the excerpt's end, until that is cut or the stream leaves the attempt. */
async function extend(
  excerpt: Excerpt,
  source: Source & { follow: boolean },
  watcher: Watcher,
  stop: AbortSignal,
) {
  const done = new AbortController();
  const signal = AbortSignal.any([stop, done.signal]);
  try {
    for await (const response of api.tasks.readOutput(
      { ...source, offset: BigInt(excerpt.end) },
      { signal },
    )) {
      if (response.attempt !== source.attempt) return;
      excerpt.add(response, watcher.isAtEnd());
      if (source.follow) watcher.onMore();
      if (excerpt.isCut) return;
    }
  } finally {
    done.abort();
  }
}

interface Watcher {
  isRunning: () => boolean;
  /** Whether the user watches the end, and so can spare the start. */
  isAtEnd: () => boolean;
  onMore: () => void;
}

async function keepFilled(excerpt: Excerpt, source: Source, watcher: Watcher, signal: AbortSignal) {
  for (;;) {
    const wasRunning = watcher.isRunning();
    await extend(excerpt, { ...source, follow: false }, watcher, signal);
    watcher.onMore();
    if (!wasRunning || excerpt.isCut) return;
    await asFollower(() => extend(excerpt, { ...source, follow: true }, watcher, signal));
    if (excerpt.isCut) return;
    await sleep(retryMilliseconds);
  }
}

export function useOutput({ id, attempt }: Source, place: Place, isRunning: boolean, isAtEnd: () => boolean) {
  const [state, setState] = useState<{ data?: Shown; error?: unknown }>({});
  const latest = useLatest({ isRunning, isAtEnd });

  useLayoutEffect(() => {
    const source = { id, attempt };
    let excerpt: Excerpt | undefined;
    let timer: number | undefined;
    let delay = 0;
    const draw = () => {
      const { start, end, isCut } = excerpt!;
      setState({ data: { place, lines: excerpt!.lines(), start, end, isCut } });
      [timer, delay] = [undefined, drawMilliseconds];
    };
    const watcher: Watcher = {
      isRunning: () => latest.current.isRunning,
      isAtEnd: () => latest.current.isAtEnd(),
      onMore: () => void (timer ??= setTimeout(draw, delay)),
    };
    const stop = whileVisible(async (signal) => {
      for (let isOver = false; !isOver;) {
        try {
          // After a pause, much may have come that nobody needs to see.
          if (!excerpt || watcher.isAtEnd()) {
            const start = place.offset ?? (await sizeOf(source, signal)) - capacity / 2;
            if (!excerpt || start > excerpt.end) excerpt = new Excerpt(Math.max(start, 0));
          }
          await keepFilled(excerpt, source, watcher, signal);
          return;
        } catch (error) {
          if (signal.aborted) return;
          setState(({ data }) => ({ data, error }));
          isOver = !isOutage(error) && !watcher.isRunning();
          await sleep(retryMilliseconds);
        }
      }
    });
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [id, attempt, place, latest]);

  return state;
}
