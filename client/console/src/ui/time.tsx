import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import { dateTime, duration } from "../lib/format";
import { Store, useStore } from "../lib/store";

const tick = new Store(0);
setInterval(() => document.hidden || tick.set(tick.value + 1), 1000);

/** The time in milliseconds. The component is drawn again each second. */
export function useNow() {
  useStore(tick);
  return Date.now();
}

/** As in "5m ago" or "in 2h 10m". */
export function Relative({ time }: { time?: Timestamp }) {
  const now = useNow();
  if (!time) return <span class="faint">–</span>;
  const ahead = Math.trunc((timestampMs(time) - now) / 1000);
  const distance = Math.abs(ahead);
  const rough = duration(distance < 60 ? distance : distance - (distance % 60));
  return (
    <time title={dateTime(time)}>{ahead === 0 ? "now" : ahead > 0 ? `in ${rough}` : `${rough} ago`}</time>
  );
}

export function Elapsed({ since }: { since: Timestamp }) {
  return <>{duration(Math.floor((useNow() - timestampMs(since)) / 1000))}</>;
}
