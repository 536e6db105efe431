// Draws the lines that are in view, and asks for another excerpt as the user nears an end of this one.
import { type MutableRef, useLayoutEffect, useRef, useState } from "preact/hooks";
import { capacity, type Line, spansOfLine } from "./excerpt";
import type { Place, Shown } from "./reading";
import { patternFor } from "./search";
import type { Match } from "./search-box";

// As in the style sheet, whose box holds fewer lines than are drawn.
const lineHeight = 18;
const linesAbove = 20;
const linesDrawn = 100;
const linesBeforeMatch = 3;

/** The byte that is to be at the top, or the end. */
export type Anchor = number | "end";

interface Props {
  shown: Shown;
  /** Scrolling moves it. It is obeyed whenever `shown` changes. */
  anchor: MutableRef<Anchor>;
  match?: Match;
  /** False while another excerpt is on its way. */
  isCurrent: boolean;
  onNeed: (place: Place) => void;
}

export function Lines({ shown, anchor, match, isCurrent, onNeed }: Props) {
  const { lines, start, end, isCut } = shown;
  const box = useRef<HTMLDivElement>(null);
  // Tells the user's scrolling from this component's own.
  const seenAt = useRef(0);
  const [top, setTop] = useState(0);
  const indexAt = (offset: number) =>
    Math.max(
      0,
      lines.findLastIndex((line) => line.offset <= offset),
    );
  const topIndex = () => Math.floor(box.current!.scrollTop / lineHeight);
  function linesBelow() {
    const { scrollTop, scrollHeight, clientHeight } = box.current!;
    return (scrollHeight - scrollTop - clientHeight) / lineHeight;
  }

  useLayoutEffect(() => {
    const element = box.current!;
    // The user may have scrolled away from the end just now, with the event still to come.
    if (anchor.current === "end" && element.scrollTop < seenAt.current && linesBelow() >= 1)
      return onScroll();
    const isSelecting = !getSelection()?.isCollapsed && element.contains(getSelection()?.anchorNode ?? null);
    if (isSelecting && anchor.current === "end") anchor.current = lines[topIndex()]?.offset ?? 0;
    if (anchor.current === "end") element.scrollTop = element.scrollHeight;
    else {
      const index = indexAt(anchor.current) - (anchor.current === match?.offset ? linesBeforeMatch : 0);
      if (index !== topIndex()) element.scrollTop = index * lineHeight;
    }
    seenAt.current = element.scrollTop;
    setTop(topIndex());
    // eslint-disable-next-line react-hooks/exhaustive-deps -- Only new lines move the view.
  }, [shown]);

  function onScroll() {
    if (box.current!.scrollTop === seenAt.current) return;
    seenAt.current = box.current!.scrollTop;
    const below = linesBelow();
    const offset = lines[topIndex()]?.offset ?? start;
    anchor.current = below < 1 && !isCut ? "end" : offset;
    setTop(topIndex());
    if (!isCurrent) return;
    if (isCut && below < linesAbove) onNeed({ offset: Math.min(end - capacity / 2, offset - 1) });
    else if (start > 0 && topIndex() < linesAbove && !lines[0]?.isGap)
      onNeed({ offset: Math.max(start - capacity / 2, 0) });
  }

  const first = Math.max(Math.min(top - linesAbove, lines.length - linesDrawn), 0);
  const matched = match && match.offset < end ? lines[indexAt(match.offset)] : undefined;
  return (
    <div ref={box} class="output" role="group" aria-label="Lines of output" tabIndex={0} onScroll={onScroll}>
      <div style={{ height: lines.length * lineHeight, paddingTop: first * lineHeight }}>
        {lines.slice(first, first + linesDrawn).map((line) => (
          <Row key={line.offset} line={line} searched={match?.text} isMatch={line === matched} />
        ))}
      </div>
    </div>
  );
}

function Row({ line, searched, isMatch }: { line: Line; searched?: string; isMatch: boolean }) {
  if (line.isGap)
    return <div class="line gap">The output here was past the task's limit, and was not kept.</div>;
  const marked = (text: string) =>
    searched
      ? text.split(patternFor(searched)).map((part, index) => (index % 2 ? <mark>{part}</mark> : part))
      : text;
  return (
    <div class={line.run.isError ? "line stderr" : "line"} aria-current={isMatch}>
      {spansOfLine(line).map(({ text, style }) => text && <span style={{ ...style }}>{marked(text)}</span>)}
    </div>
  );
}
