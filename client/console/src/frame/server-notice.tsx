import { timestampMs } from "@bufbuild/protobuf/wkt";
import { useState } from "preact/hooks";
import { useHealth } from "../api/caller";
import { outage } from "../api/feed";
import { dateTime } from "../lib/format";
import { useStore } from "../lib/store";

/** Says that the server is away, or has restarted since the page was opened. */
export function ServerNotice() {
  const reason = useStore(outage);
  const start = useHealth()?.startTime;
  const [knownStart, setKnownStart] = useState(start);
  if (!knownStart && start) setKnownStart(start);

  if (reason) {
    return (
      <p class="notice floating" data-tone="warn" role="alert">
        <span>
          {reason}. Reconnecting… If the daemon was stopped, run <code>poolctl console</code> again.
        </span>
      </p>
    );
  }
  if (!start || !knownStart || timestampMs(start) === timestampMs(knownStart)) return null;
  return (
    <p class="notice floating" data-tone="busy" role="status">
      The server restarted on {dateTime(start)}. This page is up to date again.
      <button class="quiet" aria-label="Dismiss" onClick={() => setKnownStart(start)}>
        ×
      </button>
    </p>
  );
}
