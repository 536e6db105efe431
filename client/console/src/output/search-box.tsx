import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../api/clients";
import { count } from "../lib/format";
import type { Source } from "./reading";
import { type Matches, mostMatches, useSearch } from "./search";

export interface Match {
  text: string;
  offset: number;
}

function summary({ offsets, isDone, error }: Matches, index: number) {
  if (error) return messageOf(error);
  if (offsets.length === 0) return isDone ? "No match" : "Searching…";
  return `${count(index + 1)} of ${count(offsets.length)}${!isDone || offsets.length === mostMatches ? "+" : ""}`;
}

/** Enter searches, and then goes to the next match. `onMatch` must not change. */
export function SearchBox({ source, onMatch }: { source: Source; onMatch: (match?: Match) => void }) {
  const [request, setRequest] = useState<{ text: string }>();
  const [index, setIndex] = useState(0);
  const matches = useSearch(source, request);
  const total = matches?.offsets.length ?? 0;
  const offset = matches?.offsets[index];
  useEffect(
    () => onMatch(request && offset !== undefined ? { ...request, offset } : undefined),
    [request, offset, onMatch],
  );

  const step = (by: number) => setIndex((index + by + total) % total);
  function onKeyDown({ key, shiftKey, currentTarget }: KeyboardEvent) {
    const text = (currentTarget as HTMLInputElement).value;
    if (key !== "Enter" || !text) return;
    if (total > 0) return step(shiftKey ? -1 : 1);
    setIndex(0);
    setRequest({ text });
  }
  return (
    <>
      <span role="status">{matches && summary(matches, index)}</span>
      {total > 1 && (
        <div class="choice">
          <button aria-label="Previous match" onClick={() => step(-1)}>
            ↑
          </button>
          <button aria-label="Next match" onClick={() => step(1)}>
            ↓
          </button>
        </div>
      )}
      <input
        type="search"
        aria-label="Search the output"
        placeholder="Search"
        maxLength={256}
        onInput={() => setRequest(undefined)}
        onKeyDown={onKeyDown}
      />
    </>
  );
}
