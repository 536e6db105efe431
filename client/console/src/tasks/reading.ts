import { useEffect, useState } from "preact/hooks";

// Long enough to aim at a row. A pointer that merely rests on the list does not stop it.
const pointingMilliseconds = 2000;
const events = ["scroll", "selectionchange", "focusin", "focusout", "pointermove"];

/** Whether the user has scrolled down, selected text, or is moving among the rows. */
export function useIsReading() {
  const [isReading, setIsReading] = useState(false);
  useEffect(() => {
    let pointing: number | undefined;
    function update(event?: Event) {
      if (event?.type === "pointermove" && (event.target as Element).closest("tbody")) {
        clearTimeout(pointing);
        pointing = setTimeout(() => {
          pointing = undefined;
          update();
        }, pointingMilliseconds);
      }
      const hasFocus = document.querySelector("tbody :focus-visible") !== null;
      setIsReading(pointing !== undefined || hasFocus || scrollY > 0 || !getSelection()?.isCollapsed);
    }
    for (const event of events) document.addEventListener(event, update);
    return () => {
      clearTimeout(pointing);
      for (const event of events) document.removeEventListener(event, update);
    };
  }, []);
  return isReading;
}
