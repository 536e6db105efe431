interface Props<T> {
  label: string;
  options: [title: string, value: T][];
  value: T;
  onChange: (value: T) => void;
}

/** A row of buttons, of which one is on. */
export function Choice<T>({ label, options, value, onChange }: Props<T>) {
  return (
    <div class="choice" role="group" aria-label={label}>
      {options.map(([title, option]) => (
        <button type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {title}
        </button>
      ))}
    </div>
  );
}
