import type { Resource } from "poold/resource_pb";
import type { ComponentChildren } from "preact";
import { amount } from "../lib/format";

export const percent = (part: number, total: number) => `${total > 0 ? Math.min(part / total, 1) * 100 : 0}%`;

interface BarProps {
  total: number;
  parts: { value: number; tone: string }[];
  /** Where to draw a line across it. */
  mark?: number;
}

/** It only illustrates figures that stand beside it. */
export function Bar({ total, parts, mark }: BarProps) {
  return (
    <div class="bar" aria-hidden hidden={total === 0}>
      {parts.map(({ value, tone }) => (
        <span data-tone={tone} hidden={value <= 0} style={{ width: percent(value, total) }} />
      ))}
      {mark !== undefined && mark < total && <i style={{ left: percent(mark, total) }} />}
    </div>
  );
}

export function Meter(props: BarProps & { label: string; children: ComponentChildren }) {
  return (
    <div class="meter">
      <span>{props.label}</span>
      <span>{props.children}</span>
      <Bar {...props} />
    </div>
  );
}

export function ResourceMeters({ resources }: { resources: Resource[] }) {
  return (
    <div class="meters">
      {resources.map(({ name, used, total }) => (
        <Meter key={name} label={name} total={total} parts={[{ value: used, tone: "busy" }]}>
          <b>{amount(name, used)}</b> of {amount(name, total)}
        </Meter>
      ))}
    </div>
  );
}
