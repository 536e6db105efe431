// Where the user is. It is all in the URL's fragment, as in #/tasks?state=failed.
import { Store } from "./store";

export interface Route {
  section: string;
  /** What follows the section, such as a task's id. */
  item: string;
  params: URLSearchParams;
}

function currentRoute(): Route {
  const [, section = "", item = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  // Unlike decodeURIComponent, this takes a stray percent sign.
  const decoded = new URLSearchParams(`item=${item}`).get("item") ?? "";
  return { section, item: decoded, params: new URLSearchParams(query) };
}

export const route = new Store(currentRoute());

addEventListener("hashchange", () => {
  const { section, item } = route.value;
  route.set(currentRoute());
  if (route.value.section !== section || route.value.item !== item) scrollTo(0, 0);
});

export function go(link: string) {
  location.hash = link;
}

/** Goes there without adding to the history. */
export function replace(link: string) {
  history.replaceState(null, "", link);
  route.set(currentRoute());
}

export function linkTo(section: string, item: string | bigint) {
  return `#/${section}/${encodeURIComponent(String(item))}`;
}

export function tasksLink(params: Record<string, string> | URLSearchParams) {
  const query = new URLSearchParams(params).toString().replaceAll("%2C", ",");
  return query ? `#/tasks?${query}` : "#/tasks";
}
