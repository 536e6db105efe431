// One modal dialog at a time. The browser keeps the focus inside it, and closes it on Escape.
import { type ComponentChildren, Fragment } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { route } from "../lib/route";
import { Store, useStore } from "../lib/store";
import { Form, type FormProps } from "./form";

const current = new Store<{ content: ComponentChildren } | undefined>(undefined);

export const openDialog = (content: ComponentChildren) => current.set({ content });
export const closeDialog = () => current.set(undefined);
route.subscribe(closeDialog);

export function DialogHost() {
  const shown = useStore(current);
  useLayoutEffect(() => closeDialog, []);
  return <Fragment key={shown}>{shown?.content}</Fragment>;
}

export function Dialog({ title, children }: { title: string; children: ComponentChildren }) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    // Closing gives the focus back to where it was.
    return () => dialog.close();
  }, []);
  return (
    <dialog ref={element} aria-label={title} onCancel={closeDialog}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

export const CloseButton = ({ children = "Close" }) => (
  <button type="button" onClick={closeDialog}>
    {children}
  </button>
);

/** Closes once its action has succeeded, unless that opens another dialog. */
export function FormDialog({ title, onSubmit, ...form }: FormProps & { title: string }) {
  const submit: FormProps["onSubmit"] = async (values) => {
    const own = current.value;
    await onSubmit(values);
    if (current.value === own) closeDialog();
  };
  return (
    <Dialog title={title}>
      <Form {...form} onSubmit={submit} otherButtons={<CloseButton>Back</CloseButton>} />
    </Dialog>
  );
}
