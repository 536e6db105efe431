import type { ComponentChildren } from "preact";

export interface Column<Row> {
  title: string;
  /** In place of the title. */
  header?: ComponentChildren;
  cell: (row: Row) => ComponentChildren;
  /** "wide" takes the room that is left, "number" aligns right, and "minor" is left out on a phone. */
  class?: string;
}

interface Props<Row> {
  rows: Row[];
  columns: (Column<Row> | false)[];
  keyOf: (row: Row) => string | bigint;
}

export function Table<Row>({ rows, columns, keyOf }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {shown.map((column) => (
              <th class={column.class}>{column.header ?? column.title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={String(keyOf(row))}>
              {shown.map((column) => (
                <td class={column.class}>{column.cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
