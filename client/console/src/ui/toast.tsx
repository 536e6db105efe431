import type { ComponentChildren } from "preact";
import { messageOf } from "../api/clients";
import { Store, useStore } from "../lib/store";

const shownMilliseconds = 8000;
const current = new Store<{ content: ComponentChildren; tone: string } | undefined>(undefined);
let timer: number | undefined;

/** Says what came of an action. Good news leaves by itself. */
export function toast(content: ComponentChildren, tone = "good") {
  clearTimeout(timer);
  current.set({ content, tone });
  if (tone === "good") timer = setTimeout(() => current.set(undefined), shownMilliseconds);
}

export const toastError = (error: unknown) => toast(messageOf(error), "bad");

export function Toast() {
  const shown = useStore(current);
  return (
    <div role="status">
      {shown && (
        <div class="toast" data-tone={shown.tone}>
          <span>{shown.content}</span>
          <button class="quiet" aria-label="Dismiss" onClick={() => current.set(undefined)}>
            ×
          </button>
        </div>
      )}
    </div>
  );
}
