// The parts that every screen is laid out with.
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { isOutage, messageOf } from "../api/clients";
import type { Query } from "../api/query";

interface Parent {
  children?: ComponentChildren;
}

export function Heading(props: Parent & { title: string; beside?: ComponentChildren }) {
  useEffect(() => void (document.title = `${props.title} · poold`), [props.title]);
  return (
    <header class="heading">
      <h1>{props.title}</h1>
      {props.beside}
      <div class="actions">{props.children}</div>
    </header>
  );
}

export function Panel(props: Parent & { title: string; actions?: ComponentChildren }) {
  return (
    <section class="panel" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <div class="actions">{props.actions}</div>
      </header>
      {props.children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export const Loading = () => <div class="loading" role="status" aria-label="Loading" />;

/** The answer, once there is one. It stays through an outage, which the frame reports. */
export function Loaded<T>({
  query,
  children,
}: {
  query: Query<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error } = query;
  if (data !== undefined && (!error || isOutage(error))) return <>{children(data)}</>;
  if (!error) return <Loading />;
  return (
    <div class="empty" role="alert">
      <strong>{messageOf(error)}</strong>
      <button onClick={query.refresh}>Try again</button>
    </div>
  );
}

/** Names and values. Those without a value are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Figure(props: Parent & { label: string; href?: string; tone?: string }) {
  return (
    <a class="figure" href={props.href} data-tone={props.tone}>
      <span>{props.label}</span>
      <strong>{props.children}</strong>
    </a>
  );
}
