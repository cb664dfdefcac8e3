import { useState } from "react";
import { Empty } from "../../components/Empty";
import { RowList } from "../../components/lists/RowList";
import { truncate } from "../../lib/format";
import { Cell, GridCells } from "../cells";
import { type FieldRow, isBranch, labelOf } from "../drafts";
import type { EditorModel } from "../model";

const LONGEST_CELL = 1000;

interface Props {
  model: EditorModel;
  rows: readonly FieldRow[];
  readOnly: boolean;
}

/** A node's direct children, with their values to edit in place. */
export function ChildTable({ model, rows, readOnly }: Props) {
  const [active, setActive] = useState<number>();
  const open = (row: FieldRow | undefined) => row && model.select(model.get().index, row.path);
  if (!rows.length) return <Empty title="No fields">{!readOnly && "Add one with + above the tree."}</Empty>;
  return (
    <>
      <div className="row-list-head editor-child">
        <span>Name</span>
        <span className="number">Id</span>
        <span>Type</span>
        <span>Value</span>
      </div>
      <RowList
        label="Children"
        role="grid"
        count={rows.length}
        keyAt={String}
        activeKey={active?.toString()}
        steady={false}
        onMove={setActive}
        onKey={(key, index) => {
          if (key === "Enter") open(rows[index]);
          return key === "Enter";
        }}
        renderRow={(index, slot) => {
          const row = rows[index];
          if (!row) return null;
          const { path, ...field } = row;
          const fitsCell = !isBranch(row) && row.value.length <= LONGEST_CELL && !/[\r\n]/.test(row.value);
          return (
            <div key={index} {...slot} className="editor-child mono">
              <GridCells>
                <button type="button" className="clip" tabIndex={-1} onClick={() => open(row)}>
                  {labelOf(row)}
                </button>
                <span className="number dim">{row.id || ""}</span>
                <span className="dim">{row.type}</span>
                {fitsCell ? (
                  <Cell
                    label={`Value of ${labelOf(row)}`}
                    value={row.value}
                    readOnly={readOnly}
                    onCommit={(value) => model.edit({ action: "set", path, field: { ...field, value } })}
                    onRevert={() => model.withdraw(path)}
                  />
                ) : (
                  <button type="button" className="clip dim" tabIndex={-1} onClick={() => open(row)}>
                    {truncate(row.value, 200)}
                  </button>
                )}
              </GridCells>
            </div>
          );
        }}
      />
    </>
  );
}
