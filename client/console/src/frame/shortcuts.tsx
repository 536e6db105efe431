import { useEffect } from "preact/hooks";
import { type Caller, useCaller } from "../api/caller";
import { go } from "../lib/route";
import { CloseButton, Dialog, openDialog } from "../ui/dialog";
import { Facts } from "../ui/layout";
import { linksFor } from "./sections";

const focusedRow = () => document.activeElement?.closest("tr");

function moveFocus(step: number) {
  const rows = [...document.querySelectorAll("main tbody tr:has(a)")];
  rows[rows.findIndex((row) => row === focusedRow()) + step]?.querySelector("a")?.focus();
}

const keys: Record<string, [meaning: string, act: () => void]> = {
  "/": ["Search", () => document.querySelector<HTMLElement>("main [type=search]")?.focus()],
  j: ["Next row", () => moveFocus(1)],
  k: ["Previous row", () => moveFocus(-1)],
  x: ["Select the row", () => focusedRow()?.querySelector("input")?.click()],
  "?": ["This list", showShortcuts],
};

export function showShortcuts() {
  openDialog(<Shortcuts />);
}

function Shortcuts() {
  const all = [
    ...linksFor(useCaller()).map(({ title, key }) => [title, <kbd>g {key}</kbd>] as const),
    ...Object.entries(keys).map(([key, [meaning]]) => [meaning, <kbd>{key}</kbd>] as const),
  ];
  return (
    <Dialog title="Keys">
      <Facts facts={Object.fromEntries(all)} />
      <footer class="actions">
        <CloseButton />
      </footer>
    </Dialog>
  );
}

export function useShortcuts(caller: Caller) {
  useEffect(() => {
    let previous = "";
    const onKey = (event: KeyboardEvent) => {
      const isTyping = (event.target as Element).closest(
        "input:not([type=checkbox]), textarea, select, dialog",
      );
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const link = previous === "g" && linksFor(caller).find(({ key }) => key === event.key);
      const act = link ? () => go(`#/${link.path}`) : keys[event.key]?.[1];
      previous = event.key;
      if (!act) return;
      event.preventDefault();
      act();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [caller]);
}
