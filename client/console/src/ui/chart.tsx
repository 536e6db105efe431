import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { theme } from "../frame/theme";
import { useLatest, useStore } from "../lib/store";

interface Props {
  title: string;
  /** Shown unless the pointer is on a period. */
  summary: string;
  tone: string;
  kind: "bars" | "line";
  /** In seconds. */
  times: number[];
  values: (number | null)[];
  format: (value: number) => string;
}

const height = 130;
const clock = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

function plotOptions(element: HTMLElement, { kind, format }: Props): uPlot.Options {
  const style = getComputedStyle(element);
  const colour = (name: string) => style.getPropertyValue(name);
  const axis = { stroke: colour("--faint"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const isBars = kind === "bars";
  return {
    width: element.clientWidth,
    height,
    padding: [8, 14, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      // With room for the first and last bars, which stand on their times.
      x: { range: (_, first, last) => [first - (last - first) / 100, last + (last - first) / 100] },
      y: { range: (_, __, most) => [0, Math.max(most * 1.1, isBars ? 2 : 0.001)] },
    },
    axes: [
      { ...axis, size: 24, space: 70, grid: { show: false }, values: (_, at) => at.map(timeOfDay) },
      {
        ...axis,
        size: 50,
        space: 28,
        grid: { stroke: colour("--line"), width: 1 },
        values: (_, at) => at.map((value) => (isBars && value % 1 ? "" : format(value))),
      },
    ],
    series: [
      {},
      isBars
        ? {
            fill: colour("--tone"),
            width: 0,
            paths: uPlot.paths.bars!({ size: [0.7] }),
            points: { show: false },
          }
        : { stroke: colour("--tone"), width: 1.5, points: { show: true, size: 3, fill: colour("--tone") } },
    ],
  };
}

const timeOfDay = (seconds: number) => clock.format(seconds * 1000);

export function Chart(props: Props) {
  const { title, summary, tone, times, values, format } = props;
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useLatest(props);
  const [pointedAt, setPointedAt] = useState(-1);
  const colours = useStore(theme);

  useLayoutEffect(() => {
    const parent = element.current!;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointedAt(cursor.idx ?? -1)] };
    const made = new uPlot({ ...plotOptions(parent, latest.current), hooks }, [[], []], parent);
    plot.current = made;
    const observer = new ResizeObserver(() => made.setSize({ width: parent.clientWidth, height }));
    observer.observe(parent);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [colours, latest]);
  useLayoutEffect(() => plot.current?.setData([times, values]), [colours, times, values]);

  const [time, value] = [times[pointedAt], values[pointedAt]];
  return (
    <figure class="chart" data-tone={tone}>
      <figcaption>
        <span>{title}</span>
        <b>
          {time ? `${typeof value === "number" ? format(value) : "none"} at ${timeOfDay(time)}` : summary}
        </b>
      </figcaption>
      <div ref={element} style={{ height }} />
    </figure>
  );
}
