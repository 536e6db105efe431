// The colours and emphasis that programs ask for with SGR sequences. No other sequence is interpreted.
import { printable } from "../lib/format";

export interface Style {
  color?: string;
  backgroundColor?: string;
  fontWeight?: string;
  fontStyle?: string;
  textDecoration?: string;
  opacity?: number;
}

export interface Span {
  text: string;
  style: Style;
}

// Compilers and grep follow each colour with "erase to the end of the line", which has nothing to erase.
const sequence = /\x1b\[([\d;]*)m(?:\x1b\[K)?/;

const emphases: Record<number, Style> = {
  1: { fontWeight: "bold" },
  2: { opacity: 0.65 },
  3: { fontStyle: "italic" },
  4: { textDecoration: "underline" },
  22: { fontWeight: undefined, opacity: undefined },
  23: { fontStyle: undefined },
  24: { textDecoration: undefined },
  39: { color: undefined },
  49: { backgroundColor: undefined },
};

const rgb = (levels: number[]) => `rgb(${levels.join(" ")})`;

/** The first 16 follow the theme. Then come a cube of 6 × 6 × 6, and greys. */
function paletteColour(index: number) {
  if (index < 16) return `var(--ansi-${index % 8})`;
  if (index >= 232) return rgb(Array<number>(3).fill(8 + 10 * (index - 232)));
  const steps = [36, 6, 1].map((unit) => Math.floor((index - 16) / unit) % 6);
  return rgb(steps.map((step) => step && 55 + 40 * step));
}

function applied(before: Style, codes: number[]) {
  let style = { ...before };
  for (let code; (code = codes.shift()) !== undefined;) {
    const [tens, unit] = [Math.floor(code / 10), code % 10];
    const property =
      tens === 3 || tens === 9 ? "color" : tens === 4 || tens === 10 ? "backgroundColor" : undefined;
    if (code === 0) style = {};
    else if (property && unit < 8) style[property] = paletteColour(unit);
    else if (property && (code === 38 || code === 48)) {
      style[property] = codes.shift() === 5 ? paletteColour(codes.shift() ?? 0) : rgb(codes.splice(0, 3));
    } else Object.assign(style, emphases[code]);
  }
  return style;
}

/** A line's spans, given the style that it starts in. The last has the style that it ends in. */
export function spansOf(line: string, style: Style): Span[] {
  return line.split(sequence).flatMap((part, index) => {
    if (index % 2 === 0) return { text: printable(part), style };
    style = applied(style, part.split(";").map(Number));
    return [];
  });
}
