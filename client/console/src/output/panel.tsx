import { useCallback, useRef, useState } from "preact/hooks";
import { authorization } from "../api/clients";
import { size } from "../lib/format";
import { ActionButton } from "../ui/action-button";
import { Empty, Loaded, Panel } from "../ui/layout";
import { capacity } from "./excerpt";
import { type Anchor, Lines } from "./lines";
import { type Place, type Source, useOutput } from "./reading";
import { type Match, SearchBox } from "./search-box";

/** A link cannot carry the token. The browser keeps a large blob on disk. */
async function download({ id, attempt }: Source) {
  const response = await fetch(`tasks/${id}/output?attempt=${attempt}`, { headers: authorization() });
  if (!response.ok) throw new Error(((await response.json()) as { message: string }).message);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `task-${id}-attempt-${attempt}.log`;
  link.click();
  URL.revokeObjectURL(link.href);
}

interface Props {
  title: string;
  source: Source;
  /** Known once the attempt has ended. */
  totalBytes?: bigint;
}

export function OutputPanel({ title, source, totalBytes }: Props) {
  const isRunning = totalBytes === undefined;
  const [place, setPlace] = useState<Place>({});
  const [match, setMatch] = useState<Match>();
  const anchor = useRef<Anchor>("end");
  const output = useOutput(source, place, isRunning, () => anchor.current === "end");

  const jump = useCallback((to: Anchor) => {
    anchor.current = to;
    setPlace(to === "end" ? {} : { offset: Math.max(to - capacity / 2, 0) });
  }, []);
  const onMatch = useCallback(
    (found?: Match) => {
      setMatch(found);
      if (found) jump(found.offset);
    },
    [jump],
  );

  const actions = (
    <>
      <SearchBox source={source} onMatch={onMatch} />
      <div class="choice">
        <button onClick={() => jump(0)}>Top</button>
        <button onClick={() => jump("end")}>{isRunning ? "Follow" : "Bottom"}</button>
      </div>
      <ActionButton action={() => download(source)}>Download</ActionButton>
    </>
  );
  return (
    <Panel title={title} actions={actions}>
      <Loaded query={{ ...output, refresh: () => jump("end") }}>
        {(shown) =>
          shown.end === 0 ? (
            <Empty title={isRunning ? "No output yet" : "It printed nothing"} />
          ) : (
            <>
              <Lines
                shown={shown}
                anchor={anchor}
                match={match}
                isCurrent={shown.place === place}
                onNeed={setPlace}
              />
              <footer>
                {shown.start > 0 || shown.isCut
                  ? `Around ${size((shown.start + shown.end) / 2)}${isRunning ? "" : ` of ${size(totalBytes)}`}`
                  : size(shown.end)}
              </footer>
            </>
          )
        }
      </Loaded>
    </Panel>
  );
}
