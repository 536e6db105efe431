// Forms keep their values in the DOM until they are submitted, so no refresh can disturb the typing.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { messageOf } from "../api/clients";
import { isRepeat } from "./action-button";
import { toastError } from "./toast";

export class Values {
  constructor(private readonly form: HTMLFormElement) {}

  private control(name: string) {
    return this.form.elements.namedItem(name) as HTMLInputElement | null;
  }

  /** False once the user has left the form. */
  isShown() {
    return this.form.isConnected;
  }

  exact(name: string) {
    return this.control(name)?.value ?? "";
  }

  isChecked(name: string) {
    return this.control(name)?.checked ?? false;
  }

  /** Undefined if the field is empty. */
  text(name: string) {
    return this.exact(name).trim() || undefined;
  }

  /** As `text`. A bad value gets the focus, and its field is named in the error. */
  parsed<T>(name: string, parse: (text: string) => T) {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : parse(text);
    } catch (error) {
      const control = this.control(name);
      control?.focus();
      throw new Error(`${control?.labels?.[0]?.firstChild?.textContent}: ${(error as Error).message}`);
    }
  }
}

export interface FormProps {
  action: string;
  isDangerous?: boolean;
  isDisabled?: boolean;
  /** What it throws is shown in the form, or in a toast if the user has left that. */
  onSubmit: (values: Values) => unknown;
  otherButtons?: ComponentChildren;
  children?: ComponentChildren;
}

export function Form(props: FormProps) {
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  async function submit(form: HTMLFormElement) {
    setState({ isBusy: true });
    const values = new Values(form);
    try {
      await props.onSubmit(values);
      setState({});
    } catch (thrown) {
      if (values.isShown()) setState({ error: messageOf(thrown) });
      else toastError(thrown);
    }
  }
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!isBusy) void submit(event.currentTarget);
      }}
    >
      {props.children}
      {error && (
        <p class="notice" data-tone="bad" role="alert">
          {error}
        </p>
      )}
      <footer class="actions">
        {props.otherButtons}
        <button
          class={props.isDangerous ? "danger" : "primary"}
          disabled={props.isDisabled}
          aria-busy={isBusy}
          // The first click may have been on the button that opened this dialog, or on an earlier count.
          onClick={(click) => isRepeat(click) && click.preventDefault()}
        >
          {props.action}
        </button>
      </footer>
    </form>
  );
}

interface FieldProps {
  name: string;
  label: string;
  initial?: string;
  placeholder?: string;
  hint?: string;
  required?: boolean;
  isSecret?: boolean;
  /** Makes it a text area. */
  rows?: number;
  /** Makes it a menu. The placeholder names the empty choice. */
  options?: string[];
  suggestions?: string[];
}

export function Field({ label, initial, hint, isSecret, rows, options, suggestions, ...props }: FieldProps) {
  const typed = { ...props, defaultValue: initial, autocomplete: "off", spellcheck: false };
  const list = suggestions && `${props.name}-suggestions`;
  return (
    <label class={!rows ? "field" : rows > 2 ? "field whole" : "field double"}>
      <span>{label}</span>
      {options ? (
        <select name={props.name}>
          {props.placeholder && <option value="">{props.placeholder}</option>}
          {options.map((option) => (
            <option key={option} selected={option === initial}>
              {option}
            </option>
          ))}
        </select>
      ) : rows ? (
        <textarea {...typed} rows={rows} autocapitalize="off" />
      ) : (
        <input {...typed} type={isSecret ? "password" : "text"} list={list} autocapitalize="off" />
      )}
      {suggestions && (
        <datalist id={list}>
          {suggestions.map((suggestion) => (
            <option value={suggestion} />
          ))}
        </datalist>
      )}
      {hint && <small>{hint}</small>}
    </label>
  );
}

export function Checkbox({ name, label }: { name: string; label: string }) {
  return (
    <label class="checkbox whole">
      <input type="checkbox" name={name} /> {label}
    </label>
  );
}
