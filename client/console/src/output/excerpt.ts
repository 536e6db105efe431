// A stretch of an attempt's output. It is all that the page holds, however long the output is.
import { OutputStream } from "poold/task_pb";
import type { ReadOutputResponse } from "poold/task_service_pb";
import { spansOf, type Style } from "./colours";

export const capacity = 256 << 10;
// Longer lines are broken.
const longestLine = 1000;
const [lineFeed, carriageReturn, escape] = [0x0a, 0x0d, 0x1b];

export interface Piece {
  offset: number;
  data: Uint8Array;
  isError: boolean;
}

export function piecesOf({ chunks, nextOffset }: ReadOutputResponse): Piece[] {
  let end = chunks.reduce((offset, { data }) => offset - data.length, Number(nextOffset));
  return chunks.map(({ data, stream }) => {
    end += data.length;
    return { offset: end - data.length, data, isError: stream === OutputStream.STDERR };
  });
}

const endOf = (piece: Piece) => piece.offset + piece.data.length;

export class Excerpt {
  private pieces: Piece[] = [];
  private size = 0;
  end: number;
  /** More follows that there was no room for. */
  isCut = false;

  constructor(public start: number) {
    this.end = start;
  }

  /** Once it is full, it drops its oldest part if it may slide, and is otherwise cut. */
  add(response: ReadOutputResponse, maySlide: boolean) {
    for (const piece of piecesOf(response)) {
      const data = maySlide ? piece.data : piece.data.subarray(0, capacity - this.size);
      this.pieces.push({ ...piece, data });
      this.size += data.length;
      this.end = piece.offset + data.length;
      if (data.length < piece.data.length) return void (this.isCut = true);
      if (this.size > capacity) this.keepLast(capacity / 2);
    }
    this.end = Math.max(this.end, Number(response.nextOffset));
  }

  private keepLast(size: number) {
    let dropped = 0;
    for (; this.size - this.pieces[dropped]!.data.length >= size; dropped++) {
      this.size -= this.pieces[dropped]!.data.length;
    }
    this.pieces.splice(0, dropped);
    const first = this.pieces[0]!;
    first.data = first.data.subarray(this.size - size);
    this.start = first.offset += this.size - size;
    this.size = size;
  }

  lines(): Line[] {
    const lines: Line[] = [];
    let end = this.start;
    for (const run of joined(this.pieces)) {
      if (run.offset > end) lines.push({ offset: end, isGap: true, run, end, style: {} });
      addLines(run, lines);
      end = endOf(run);
    }
    // It most likely starts within a line.
    return this.start > 0 && lines.length > 1 && !lines[0]!.isGap ? lines.slice(1) : lines;
  }
}

export interface Line {
  offset: number;
  /** Without the line's ending. */
  end: number;
  run: Piece;
  /** What it starts in. */
  style: Style;
  /** It stands for output that was not kept. */
  isGap?: boolean;
}

const decoder = new TextDecoder();

export function spansOfLine({ run, offset, end, style }: Line) {
  return spansOf(decoder.decode(run.data.subarray(offset - run.offset, end - run.offset)), style);
}

/** Joins pieces that follow each other in one stream. */
function joined(pieces: Piece[]): Piece[] {
  const runs: Piece[][] = [];
  pieces.forEach((piece, index) => {
    const previous = pieces[index - 1];
    if (previous?.isError === piece.isError && endOf(previous) === piece.offset) runs.at(-1)!.push(piece);
    else runs.push([piece]);
  });
  return runs.map((run) => {
    const first = run[0]!;
    const data = new Uint8Array(endOf(run.at(-1)!) - first.offset);
    for (const piece of run) data.set(piece.data, piece.offset - first.offset);
    return { ...first, data };
  });
}

function addLines(run: Piece, lines: Line[]) {
  const { data, offset } = run;
  let style: Style = {};
  for (let at = 0; at < data.length;) {
    const start = at;
    let hasEscape = false;
    for (; at < data.length && data[at] !== lineFeed && data[at] !== carriageReturn; at++) {
      const startsCharacter = (data[at]! & 0xc0) !== 0x80;
      if (at - start >= longestLine + (startsCharacter ? 0 : 3)) break;
      hasEscape ||= data[at] === escape;
    }
    const line: Line = { offset: offset + start, end: offset + at, run, style };
    lines.push(line);
    if (hasEscape) style = spansOfLine(line).at(-1)!.style;
    if (data[at] === carriageReturn) at++;
    if (data[at] === lineFeed) at++;
  }
}
