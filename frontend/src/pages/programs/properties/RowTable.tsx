import { Button, Group, Pagination } from "@mantine/core";
import { useMemo, useState } from "react";
import { IconButton } from "../../../components/IconButton";
import { IconTrash } from "../../../components/icons";
import { Cell } from "../../../editor/cells";
import { counted, formatCount } from "../../../lib/format";
import { notifyFailure } from "../../../lib/notifications";
import type { Values } from "../api";

const PAGE_ROWS = 25;

interface Props {
  rows: Values[];
  /** Without it, the table is only shown. */
  onChange?(rows: Values[]): void;
}

export function RowTable({ rows, onChange }: Props) {
  const [wantedPage, setPage] = useState(1);
  const columns = useMemo(() => [...new Set(rows.flatMap(Object.keys))], [rows]);
  const pages = Math.ceil(rows.length / PAGE_ROWS);
  const page = Math.max(1, Math.min(wantedPage, pages));
  const first = (page - 1) * PAGE_ROWS;

  function rebuild(names: string[], sourceOf = (name: string) => name): void {
    const given = rows.length ? rows : [{} as Values];
    const rebuilt = given.map((row) =>
      Object.fromEntries(names.map((name) => [name, row[sourceOf(name)] ?? ""])),
    );
    onChange?.(names.length ? rebuilt : []);
  }
  function rename(old: string, name: string): void {
    if (!name || columns.includes(name)) {
      notifyFailure(`${old} was not renamed`, new Error("Give a name that no other column has."));
      return;
    }
    rebuild(
      columns.map((each) => (each === old ? name : each)),
      (each) => (each === name ? old : each),
    );
  }
  function addColumn(): void {
    let number = columns.length + 1;
    while (columns.includes(`column${number}`)) number++;
    rebuild([...columns, `column${number}`]);
  }
  function addRow(): void {
    onChange?.([...rows, Object.fromEntries(columns.map((name) => [name, ""]))]);
    setPage(Math.ceil((rows.length + 1) / PAGE_ROWS));
  }

  return (
    <>
      <Group gap="xs">
        {onChange && (
          <>
            <Button variant="default" onClick={addColumn}>
              Add a column
            </Button>
            <Button variant="default" disabled={!columns.length} onClick={addRow}>
              Add a row
            </Button>
          </>
        )}
        <span className="dim">{counted(rows.length, "row")}</span>
        {pages > 1 && <Pagination size="xs" total={pages} value={page} onChange={setPage} />}
      </Group>
      {rows.length > 0 && (
        <div className="program-rows">
          <table aria-label="Rows">
            <thead>
              <tr>
                <td />
                {columns.map((name, at) => (
                  <th key={name}>
                    <Cell
                      label={`Name of column ${at + 1}`}
                      value={name}
                      readOnly={!onChange}
                      onCommit={(typed) => rename(name, typed.trim())}
                    />
                    {onChange && (
                      <IconButton
                        icon={IconTrash}
                        size={22}
                        label={`Remove the column ${name}`}
                        onClick={() => rebuild(columns.filter((each) => each !== name))}
                      />
                    )}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.slice(first, first + PAGE_ROWS).map((row, offset) => {
                const index = first + offset;
                const put = (...added: Values[]) =>
                  onChange?.([...rows.slice(0, index), ...added, ...rows.slice(index + 1)]);
                return (
                  <tr key={index}>
                    <td className="number faint">{formatCount(index + 1)}</td>
                    {columns.map((name) => (
                      <td key={name}>
                        <Cell
                          label={`${name} of row ${index + 1}`}
                          value={row[name] ?? ""}
                          readOnly={!onChange}
                          onCommit={(typed) => put({ ...row, [name]: typed })}
                        />
                      </td>
                    ))}
                    {onChange && (
                      <td>
                        <IconButton
                          icon={IconTrash}
                          size={22}
                          label={`Remove row ${index + 1}`}
                          onClick={() => put()}
                        />
                      </td>
                    )}
                  </tr>
                );
              })}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}
