import { Button } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useRef, useState } from "react";
import { apiUrl } from "../../api/http";
import { useMaySend } from "../../api/queries";
import type { TableInfo } from "../../api/types";
import { Empty } from "../../components/Empty";
import { ExpressionEditor } from "../../components/expressions/ExpressionEditor";
import { IconDownload, IconPlus, IconUpload } from "../../components/icons";
import { Loading } from "../../components/Loading";
import { counted, formatCount } from "../../lib/format";
import { quoteIfNeeded } from "../streams/ccl";
import { DeleteRow } from "./DeleteRow";
import { Grid } from "./grid/Grid";
import { useLiveRows } from "./grid/useLiveRows";
import { ImportFile } from "./ImportFile";
import { RowDialog } from "./RowDialog";
import { WHERE_BOX } from "./shortcuts";
import { changeView, type TablesView, tablePath } from "./view";

const QUIET = { size: "compact-xs", variant: "subtle", color: "gray" };
const ICON = { size: 15, stroke: 1.7 };

type Dialog = { kind: "add" | "import" } | { kind: "edit" | "delete"; id: string };

const pick = (row: string) => changeView({ row });

function NoRows({ table, mayWrite }: { table: TableInfo; mayWrite: boolean }) {
  return (
    <Empty title="No rows yet">
      They appear here as they {table.source ? `arrive on ${table.source}` : "are written"}.
      {mayWrite && " You can also add one, or import a file."}
    </Empty>
  );
}

export function Rows({ table, view }: { table: TableInfo; view: TablesView }) {
  const { where, sort, descending, row } = view;
  const order = { table: table.name, where, sort, descending };
  const live = useLiveRows(order);
  const { frame, refusal, trouble, waiting } = live;
  const mayWrite = useMaySend() && table.writable;
  const [dialog, setDialog] = useState<Dialog | null>(null);
  const opener = useRef<HTMLElement>(null);

  function open(wanted: Dialog): void {
    opener.current = document.activeElement as HTMLElement | null;
    if (mayWrite) setDialog(wanted);
  }

  function onClose(): void {
    setDialog(null);
    opener.current?.focus();
  }

  const shared = { table, onClose };
  useHotkeys([
    ["/", () => dialog ?? document.getElementById(WHERE_BOX)?.focus()],
    ["a", () => dialog ?? open({ kind: "add" })],
  ]);

  return (
    <div className="pane main-pane">
      <div className="pane-head">
        <ExpressionEditor
          id={WHERE_BOX}
          className="table-where"
          label="Where"
          caption="Where"
          placeholder={`${quoteIfNeeded(table.columns.at(-1)?.name ?? "")} IS NOT NULL`}
          value={where}
          problem={refusal?.part === "where" ? refusal : null}
          completions={async () =>
            table.columns.map(({ name, type }) => ({
              label: quoteIfNeeded(name),
              kind: "field",
              detail: type,
            }))
          }
          onCommit={(text) => changeView({ where: text, row: "" })}
        />
        {mayWrite && (
          <>
            <Button {...QUIET} leftSection={<IconPlus {...ICON} />} onClick={() => open({ kind: "add" })}>
              Add a row
            </Button>
            <Button
              {...QUIET}
              leftSection={<IconUpload {...ICON} />}
              onClick={() => open({ kind: "import" })}
            >
              Import
            </Button>
          </>
        )}
        {frame && !trouble && (
          <Button
            {...QUIET}
            component="a"
            download
            href={apiUrl(tablePath(table.name, "/rows.csv"), { where, sort, descending })}
            title="Download the matching rows as CSV, in this order"
            leftSection={<IconDownload {...ICON} />}
          >
            Export
          </Button>
        )}
      </div>
      {trouble && (
        <div className="banner" data-tone="warn" role="status">
          The rows are not live: {trouble}
        </div>
      )}
      {refusal && (
        <Empty title="The rows cannot be shown">
          <span role="alert">{refusal.detail}</span>
          <Button variant="default" onClick={() => changeView({ where: "", sort: "", descending: false })}>
            Show all rows
          </Button>
        </Empty>
      )}
      {!(frame || refusal || trouble) && <Loading />}
      {frame && (
        <>
          <Grid
            live={live}
            frame={frame}
            order={order}
            picked={row}
            empty={
              frame.total ? <Empty title="No row matches" /> : <NoRows table={table} mayWrite={mayWrite} />
            }
            onSort={changeView}
            onPick={pick}
            onEdit={(id) => open({ kind: "edit", id })}
            onDelete={(id) => open({ kind: "delete", id })}
          />
          <footer className="pane-foot table-foot">
            <span data-testid="row-count">
              {where && `${formatCount(frame.matched)} of `}
              {counted(frame.total, "row")}
            </span>
            {waiting && <span className="table-waiting">Fetching…</span>}
            {mayWrite && row && (
              <span className="push table-picked">
                <span className="clip mono">{row}</span>
                <Button {...QUIET} onClick={() => open({ kind: "edit", id: row })}>
                  Edit
                </Button>
                <Button {...QUIET} color="red" onClick={() => open({ kind: "delete", id: row })}>
                  Delete
                </Button>
              </span>
            )}
          </footer>
        </>
      )}
      {dialog?.kind === "add" && <RowDialog {...shared} />}
      {dialog?.kind === "edit" && <RowDialog {...shared} id={dialog.id} />}
      {dialog?.kind === "delete" && <DeleteRow {...shared} id={dialog.id} />}
      {dialog?.kind === "import" && <ImportFile {...shared} />}
    </div>
  );
}
