// Finds text in all of an attempt's output, which streams past and is not kept.
import { useEffect, useState } from "preact/hooks";
import { api } from "../api/clients";
import { piecesOf } from "./excerpt";
import type { Source } from "./reading";

export const mostMatches = 1000;

// With a character for each byte, a position in the text is an offset in the output.
const byteDecoder = new TextDecoder("latin1");
const asBytes = (text: string) => byteDecoder.decode(new TextEncoder().encode(text));

export const patternFor = (text: string) =>
  new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "gi");

async function* findAll(source: Source, text: string, signal: AbortSignal) {
  const needle = asBytes(text);
  const pattern = patternFor(needle);
  // The end of what came before, where a match may begin.
  let rest = "";
  for await (const response of api.tasks.readOutput(source, { signal })) {
    if (response.missingBytes > 0) rest = "";
    for (const { offset, data } of piecesOf(response)) {
      const haystack = rest + byteDecoder.decode(data);
      yield Array.from(haystack.matchAll(pattern), ({ index }) => offset - rest.length + index);
      rest = haystack.slice(Math.max(haystack.length - needle.length + 1, 0));
    }
  }
}

export interface Matches {
  offsets: number[];
  isDone: boolean;
  error?: unknown;
}

/** Each new `request` is a new search. */
export function useSearch({ id, attempt }: Source, request?: { text: string }) {
  const [found, setFound] = useState<Matches & { request: unknown }>();
  useEffect(() => {
    if (!request) return;
    const abort = new AbortController();
    let offsets: number[] = [];
    const search = async () => {
      for await (const more of findAll({ id, attempt }, request.text, abort.signal)) {
        if (more.length === 0) continue;
        offsets = offsets.concat(more).slice(0, mostMatches);
        if (offsets.length === mostMatches) return abort.abort();
        setFound({ request, offsets, isDone: false });
      }
    };
    search().then(
      () => setFound({ request, offsets, isDone: true }),
      (error: unknown) => abort.signal.aborted || setFound({ request, offsets, isDone: true, error }),
    );
    return () => abort.abort();
  }, [id, attempt, request]);
  return request && (found?.request === request ? found : { offsets: [], isDone: false });
}
