// The screens, by the first part of their route.
import type { ComponentChildren } from "preact";
import type { Caller } from "../api/caller";
import { BatchesScreen } from "../batch/list";
import { BatchScreen } from "../batch/screen";
import type { Route } from "../lib/route";
import { NodesScreen } from "../nodes/screen";
import { OverviewScreen } from "../overview/screen";
import { PoolScreen } from "../pool/screen";
import { SchedulesScreen } from "../schedules/screen";
import { SubmitScreen } from "../submit/screen";
import { TaskScreen } from "../task/screen";
import { TasksScreen } from "../tasks/screen";
import { TokensScreen } from "../tokens/screen";

export interface Section {
  path: string;
  screen: (route: Route) => ComponentChildren;
  /** Its place in the navigation, and the key that leads there after "g". */
  link?: { title: string; key: string };
  /** The path of the link that stands for it, if it has none. */
  under?: string;
  isFor?: (caller: Caller) => boolean;
}

export const sections: Section[] = [
  { path: "", link: { title: "Overview", key: "o" }, screen: () => <OverviewScreen /> },
  { path: "pools", under: "", screen: ({ item }) => <PoolScreen name={item} /> },
  {
    path: "tasks",
    link: { title: "Tasks", key: "t" },
    screen: ({ item, params }) => (item ? <TaskScreen id={item} /> : <TasksScreen params={params} />),
  },
  {
    path: "batches",
    under: "tasks",
    screen: ({ item }) => (item ? <BatchScreen name={item} /> : <BatchesScreen />),
  },
  { path: "nodes", link: { title: "Nodes", key: "n" }, screen: () => <NodesScreen /> },
  { path: "schedules", link: { title: "Schedules", key: "s" }, screen: () => <SchedulesScreen /> },
  {
    path: "tokens",
    link: { title: "Tokens", key: "a" },
    screen: () => <TokensScreen />,
    isFor: (caller) => caller.mayManageDaemon,
  },
  {
    path: "submit",
    link: { title: "Submit", key: "c" },
    screen: () => <SubmitScreen />,
    isFor: (caller) => caller.maySubmit,
  },
];

export const linksFor = (caller: Caller) =>
  sections.flatMap(({ path, link, isFor }) => (link && (isFor?.(caller) ?? true) ? [{ path, ...link }] : []));
