import { useState } from "preact/hooks";
import { toastError } from "./toast";

/** Whether it is the second click of a double click, or a later one. */
export const isRepeat = (click: MouseEvent) => click.detail > 1;

interface Props {
  /** What it throws is shown in a toast. */
  action: () => Promise<unknown>;
  class?: string;
  children: string;
}

/** Acts without asking, but not again until that is done, and only once for a double click. */
export function ActionButton({ action, ...props }: Props) {
  const [isBusy, setIsBusy] = useState(false);
  async function act(click: MouseEvent) {
    if (isBusy || isRepeat(click)) return;
    setIsBusy(true);
    await action().catch(toastError);
    setIsBusy(false);
  }
  return <button {...props} aria-busy={isBusy} onClick={(click) => void act(click)} />;
}
