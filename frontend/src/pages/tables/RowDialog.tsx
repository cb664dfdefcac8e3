import { Stack, Textarea, TextInput } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { fieldErrors } from "../../api/fieldErrors";
import { postJson, request } from "../../api/http";
import type { ColumnInfo, TableInfo } from "../../api/types";
import { Dialog } from "../../components/forms/Dialog";
import { FormFooter } from "../../components/forms/FormFooter";
import { Loading } from "../../components/Loading";
import { parseExactly } from "../../lib/json";
import { notify } from "../../lib/notifications";
import { formatTime, type Zone, zoneLabel } from "../../lib/time";
import { useZone } from "../../lib/time/zone";
import { typedCells } from "../streams/cells";
import { tablePath } from "./view";

type Texts = Map<string, string>;

interface Props {
  table: TableInfo;
  onClose(): void;
}

function hint({ type }: ColumnInfo, zone: Zone): string {
  const forms: Record<string, string> = { timestamp: zoneLabel(zone), interval: "µs", blob: "base64" };
  return forms[type] ? `${type}, ${forms[type]}` : type;
}

/** The grid's cells may be cut, so the row is read whole. */
async function readRow(table: string, key: string): Promise<Texts> {
  const response = await request(tablePath(table, "/rows"), { key });
  const [row] = parseExactly<{ items: object[] }>(await response.text()).items;
  if (!row) throw new Error("This row has been deleted.");
  return new Map(Object.entries(row).map(([name, value]) => [name, String(value ?? "")]));
}

function Form({ table, stored, onClose }: Props & { stored?: Texts }) {
  const zone = useZone();
  const [typed, setTyped] = useState<Texts>(new Map());
  const isFixed = ({ name }: ColumnInfo) => stored !== undefined && table.key.includes(name);
  const first = table.columns.find((each) => !isFixed(each));
  const write = useMutation({
    mutationFn() {
      return postJson(tablePath(table.name, "/typed"), {
        cells: typedCells(table.columns, typed, zone, stored),
      });
    },
    onSuccess() {
      notify("The row was written");
      onClose();
    },
  });
  const errors = fieldErrors(
    write.error,
    table.columns.map(({ name }) => name),
  );

  function submit(event: FormEvent): void {
    event.preventDefault();
    write.mutate();
  }

  return (
    <form onSubmit={submit} onChange={() => write.reset()}>
      <Stack gap="xs">
        {table.columns.map((column) => {
          const { name, type } = column;
          const before = stored?.get(name) ?? "";
          const Box = before.includes("\n") ? Textarea : TextInput;
          return (
            <Box
              key={name}
              size="xs"
              autoFocus={column === first}
              data-autofocus={column === first || undefined}
              label={
                <>
                  {name} <span className="faint">{hint(column, zone)}</span>
                </>
              }
              classNames={{ input: "mono" }}
              required={table.key.includes(name)}
              withAsterisk={table.key.includes(name)}
              readOnly={isFixed(column)}
              variant={isFixed(column) ? "filled" : "default"}
              value={typed.get(name) ?? (before && type === "timestamp" ? formatTime(before, zone) : before)}
              error={errors.get(name)}
              onChange={({ currentTarget }) => setTyped(new Map(typed).set(name, currentTarget.value))}
            />
          );
        })}
        <span className="dim">
          An empty box is NULL.{" "}
          {stored
            ? "The whole row is written, over any change since."
            : "A row with the same key is replaced."}
        </span>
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
    refetchOnReconnect: false,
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
