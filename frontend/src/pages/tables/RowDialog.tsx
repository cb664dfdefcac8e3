import { Button, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { useAction } from "../../api/actions";
import { fieldErrors } from "../../api/fieldErrors";
import { ApiError, postJson } from "../../api/http";
import type { ColumnInfo, Refusal, TableInfo } from "../../api/types";
import { Dialog } from "../../components/forms/Dialog";
import { FormFooter } from "../../components/forms/FormFooter";
import { useUnsavedWork } from "../../components/forms/useUnsavedWork";
import { Loading } from "../../components/Loading";
import { Differences } from "../../components/plans/PlanView";
import { notify } from "../../lib/notifications";
import { formatTime } from "../../lib/time";
import { useZone } from "../../lib/time/zone";
import { CellField } from "./CellField";
import { additionOf, type Cells, editOf, MASK, readRow } from "./rowEdit";
import { tablePath } from "./view";

interface Props {
  table: TableInfo;
  onClose(): void;
}

type Conflict = Partial<Refusal> & { detail: string; is_deleted?: boolean };

function Refused({ conflict, action, onInsist }: { conflict: Conflict; action: string; onInsist(): void }) {
  return (
    <Stack gap="xs" role="alert" align="stretch">
      <span className="bad">Not saved: {conflict.detail}.</span>
      <Differences
        differences={conflict.differences ?? []}
        headings={["Stored", "Yours"]}
        subject="Column"
        none="NULL"
      />
      <Button color="red" variant="light" onClick={onInsist}>
        {action}
      </Button>
    </Stack>
  );
}

function Form({ table, stored, onClose }: Props & { stored?: Cells }) {
  const zone = useZone();
  const [changed, setChanged] = useState<Cells>(new Map());
  const release = useUnsavedWork(changed.size > 0);
  const isFixed = ({ name }: ColumnInfo) => stored !== undefined && table.key.includes(name);
  const first = table.columns.find((each) => !isFixed(each));
  const write = useAction({
    mutationFn: (body: { cells: object; expected?: object; is_new?: boolean }) =>
      postJson(tablePath(table.name, "/typed"), body),
    onSuccess() {
      notify("The row was written");
      release();
      onClose();
    },
  });
  const conflict: Conflict | null =
    write.error instanceof ApiError && write.error.status === 409 ? write.error.problem : null;
  const errors = fieldErrors(
    conflict ? null : write.error,
    table.columns.map(({ name }) => name),
  );

  function initialOf({ name, type }: ColumnInfo): string | null {
    const text = stored?.get(name) ?? null;
    return text && type === "timestamp" && text !== MASK ? formatTime(text, zone) : text;
  }

  function change(column: ColumnInfo, value: string | null): void {
    const next = new Map(changed).set(column.name, value);
    if (value === initialOf(column)) next.delete(column.name);
    setChanged(next);
    write.reset();
  }

  function submit(event: FormEvent): void {
    event.preventDefault();
    write.mutate(stored ? editOf(table, stored, changed, zone) : additionOf(table, changed, zone));
  }

  function insist(): void {
    const addition = additionOf(table, changed, zone, stored);
    if (conflict?.is_deleted) write.mutate(addition);
    else if (stored) write.mutate({ ...editOf(table, stored, changed, zone), expected: {} });
    else {
      const nulls = Object.fromEntries(table.columns.map(({ name }) => [name, null]));
      write.mutate({ cells: { ...nulls, ...addition.cells }, expected: {} });
    }
  }

  const overwrite = stored ? "Write my changes over it" : "Replace the stored row";
  return (
    <form onSubmit={submit}>
      <Stack gap="xs">
        {table.columns.map((column) => (
          <CellField
            key={column.name}
            column={column}
            zone={zone}
            value={changed.has(column.name) ? (changed.get(column.name) ?? null) : initialOf(column)}
            initial={initialOf(column)}
            isKey={table.key.includes(column.name)}
            isFixed={isFixed(column)}
            isFirst={column === first}
            error={errors.get(column.name)}
            onChange={(value) => change(column, value)}
          />
        ))}
        {conflict ? (
          <Refused
            conflict={conflict}
            action={conflict.is_deleted ? "Add the row again" : overwrite}
            onInsist={insist}
          />
        ) : (
          stored && <span className="dim">Only the cells that you change are written.</span>
        )}
        <FormFooter error={errors.get("")} loading={write.isPending} onClose={onClose}>
          Write the row
        </FormFooter>
      </Stack>
    </form>
  );
}

function Stored({ id, ...props }: Props & { id: string }) {
  const { data, error } = useQuery({
    queryKey: ["table row", props.table.name, id],
    queryFn: () => readRow(props.table.name, id),
    gcTime: 0,
    // What the form began with is what a save expects to find.
    staleTime: "static",
  });
  if (error) return <p className="bad">{error.message}</p>;
  if (!data) return <Loading />;
  return <Form {...props} stored={data} />;
}

/** Edits the row whose key is `id`, or else adds one. */
export function RowDialog({ id, ...props }: Props & { id?: string }) {
  return (
    <Dialog
      opened
      onClose={props.onClose}
      title={id ? "Edit the row" : "Add a row"}
      closeOnClickOutside={false}
    >
      {id ? <Stored {...props} id={id} /> : <Form {...props} />}
    </Dialog>
  );
}
