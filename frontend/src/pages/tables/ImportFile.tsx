import { Autocomplete, FileInput, Group, NativeSelect, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type FormEvent, useEffect, useRef, useState } from "react";
import { postFile } from "../../api/files";
import type { TableInfo, Written } from "../../api/types";
import { Dialog } from "../../components/forms/Dialog";
import { EncodingField, useEncoding } from "../../components/forms/encoding";
import { FormFooter } from "../../components/forms/FormFooter";
import { counted } from "../../lib/format";
import { tablePath } from "./view";

const AUTO_DETECT = { value: "", label: "As the file shows" };
const DATE_ORDERS = [
  AUTO_DETECT,
  { value: "dmy", label: "Day first (dmy)" },
  { value: "mdy", label: "Month first (mdy)" },
];
const DECIMAL_MARKS = [
  AUTO_DETECT,
  { value: "point", label: "Point: 1,234.5" },
  { value: "comma", label: "Comma: 1.234,5" },
];
const ZONES = [
  ...new Set([
    "UTC",
    Intl.DateTimeFormat().resolvedOptions().timeZone,
    ...Intl.supportedValuesOf("timeZone"),
  ]),
];

export function ImportFile({ table, onClose }: { table: TableInfo; onClose(): void }) {
  const [file, setFile] = useState<File | null>(null);
  const [options, setOptions] = useState({ date_order: "", decimal_mark: "", time_zone: "" });
  const choice = useEncoding(file);
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);
  const send = useMutation({
    async mutationFn(body: File): Promise<Written> {
      running.current = new AbortController();
      const params = { ...options, file_name: body.name, encoding: choice.encoding };
      return (await postFile(tablePath(table.name, "/import"), params, body, running.current.signal)).json();
    },
  });
  const box = { disabled: send.isPending };

  function change(changes: Partial<typeof options>): void {
    setOptions({ ...options, ...changes });
    send.reset();
  }

  function submit(event: FormEvent): void {
    event.preventDefault();
    if (file) send.mutate(file);
  }

  return (
    <Dialog
      opened
      onClose={onClose}
      title={`Import into ${table.name}`}
      size={560}
      closeOnClickOutside={false}
    >
      <form onSubmit={submit}>
        <Stack gap="sm">
          <span className="dim">
            Columns are matched by name, and rows by their key ({table.key.join(", ")}). Columns that the file
            lacks keep their values. A mistake anywhere in the file writes nothing.
          </span>
          <FileInput
            {...box}
            data-autofocus
            label="File"
            placeholder="CSV or JSON lines"
            value={file}
            onChange={(chosen) => {
              setFile(chosen);
              send.reset();
            }}
          />
          <EncodingField {...box} choice={choice} onChange={send.reset} />
          <Group grow gap="xs">
            <NativeSelect
              {...box}
              label="Date order"
              data={DATE_ORDERS}
              value={options.date_order}
              onChange={(event) => change({ date_order: event.currentTarget.value })}
            />
            <NativeSelect
              {...box}
              label="Decimal mark"
              data={DECIMAL_MARKS}
              value={options.decimal_mark}
              onChange={(event) => change({ decimal_mark: event.currentTarget.value })}
            />
            <Autocomplete
              {...box}
              label="Time zone"
              placeholder="For times without one"
              data={ZONES}
              limit={30}
              value={options.time_zone}
              onChange={(time_zone) => change({ time_zone })}
            />
          </Group>
          {send.isPending && (
            <span className="dim" role="status">
              Checking the file, and then writing it. If you cancel, rows already written stay.
            </span>
          )}
          {send.data && (
            <div role="status">
              <strong>Imported {counted(send.data.rows, "row")}.</strong>
              {send.data.notes?.map((note) => (
                <div key={note} className="warn">
                  {note}
                </div>
              ))}
            </div>
          )}
          <FormFooter
            error={send.error?.message}
            dismiss={send.data ? "Close" : "Cancel"}
            disabled={!file || send.isSuccess}
            loading={send.isPending}
            onClose={onClose}
          >
            Import the file
          </FormFooter>
        </Stack>
      </form>
    </Dialog>
  );
}
