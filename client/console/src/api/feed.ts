// The feed of changes. A browser allows six connections to a host, so the tab that last came into view
// holds the one stream, under a lock, and passes its news on to the others.
import { Code } from "@connectrpc/connect";
import type { WatchChangesResponse } from "poold/activity_service_pb";
import { sleep, whileVisible } from "../lib/async";
import { Store, useStore } from "../lib/store";
import { api, hasCode, messageOf } from "./clients";
import { forgetToken } from "./token";

export type Change = WatchChangesResponse & {
  /** It begins a stream, so anything may have happened before it. */
  isFirst: boolean;
};
type News = { change: Change } | { outage: string };

const name = "poold.feed";
const interval = { nanos: 500e6 };
const retryMilliseconds = 1000;
// The server sends something every 15 seconds.
const silenceMilliseconds = 40_000;

export const lastChange = new Store<Change | undefined>(undefined);
/** Why the feed is down. Empty while it works. */
export const outage = new Store("");

export const usePools = () => useStore(lastChange)?.pools ?? [];

const channel = new BroadcastChannel(name);
channel.onmessage = ({ data }: MessageEvent<News>) => document.hidden || receive(data);

function receive(news: News) {
  if ("outage" in news) return outage.set(news.outage);
  if (outage.value) outage.set("");
  lastChange.set(news.change);
}

function publish(news: News) {
  channel.postMessage(news);
  receive(news);
}

async function relayStream(stop: AbortSignal) {
  const silence = new AbortController();
  const awaitNext = () => setTimeout(() => silence.abort("the server does not answer"), silenceMilliseconds);
  let timer = awaitNext();
  let isFirst = true;
  try {
    const signal = AbortSignal.any([stop, silence.signal]);
    for await (const message of api.activity.watchChanges({ interval }, { signal })) {
      clearTimeout(timer);
      timer = awaitNext();
      publish({ change: { ...message, isFirst } });
      isFirst = false;
    }
  } finally {
    clearTimeout(timer);
  }
}

async function lead(stop: AbortSignal) {
  while (!stop.aborted) {
    try {
      await relayStream(stop);
    } catch (error) {
      if (stop.aborted) return;
      if (hasCode(error, Code.Unauthenticated)) return forgetToken(messageOf(error));
      publish({ outage: messageOf(error) });
    }
    await sleep(retryMilliseconds);
  }
}

async function takeTurns(hidden: AbortSignal) {
  // By taking over, a tab gets a first message of its own. The former leader joins the queue.
  for (let options: LockOptions = { steal: true }; !hidden.aborted; options = { signal: hidden }) {
    const turn = new AbortController();
    await navigator.locks
      .request(name, options, () => lead(AbortSignal.any([hidden, turn.signal])))
      .then(
        () => sleep(retryMilliseconds),
        () => turn.abort(),
      );
  }
}

/** Returns what stops it. */
export function startFeed() {
  const stop = whileVisible(takeTurns);
  return () => {
    stop();
    lastChange.set(undefined);
    outage.set("");
  };
}
