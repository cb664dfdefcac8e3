import { Fieldset, FileInput, Stack } from "@mantine/core";
import { useEffect, useRef, useState } from "react";
import { useAction } from "../../api/actions";
import { postFile } from "../../api/files";
import type { FileReading, TableInfo } from "../../api/types";
import { FileReadingView } from "../../components/files/FileReadingView";
import { useFileReading } from "../../components/files/useFileReading";
import { FormDialog } from "../../components/forms/FormDialog";
import { counted } from "../../lib/format";
import { tablePath } from "./view";

export function ImportFile({ table, onClose }: { table: TableInfo; onClose(): void }) {
  const [file, setFile] = useState<File | null>(null);
  const path = tablePath(table.name, "/import");
  const state = useFileReading(path, { file_name: file?.name }, file);
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);
  const send = useAction({
    async mutationFn(body: File): Promise<FileReading> {
      running.current = new AbortController();
      const params = { ...state.params, file_name: body.name };
      return (await postFile(path, params, body, running.current.signal)).json();
    },
  });
  return (
    <FormDialog
      title={`Import into ${table.name}`}
      size={760}
      closeOnClickOutside={false}
      action="Import the file"
      error={state.problem ?? send.error?.message}
      dismiss={send.data ? "Close" : "Cancel"}
      disabled={!state.isSound || send.isSuccess}
      loading={send.isPending}
      onSubmit={() => file && send.mutate(file)}
      onClose={onClose}
    >
      <span className="dim">
        Rows are matched by their key ({table.key.join(", ")}). Columns that the file lacks keep their values.
      </span>
      <Fieldset variant="unstyled" m={0} miw={0} disabled={send.isPending}>
        <Stack gap="sm">
          <FileInput
            data-autofocus
            label="File"
            placeholder="CSV or JSON"
            value={file}
            onChange={(chosen) => {
              setFile(chosen);
              send.reset();
            }}
          />
          {file && !send.data && <FileReadingView state={state} noun="row" isTyped />}
        </Stack>
      </Fieldset>
      {send.isPending && (
        <span className="dim" role="status">
          Writing the rows. If you cancel, rows already written stay.
        </span>
      )}
      {send.data && (
        <div role="status">
          <strong>Imported {counted(send.data.rows ?? 0, "row")}.</strong>
          {send.data.notes?.map((note) => (
            <div key={note} className="warn">
              {note}
            </div>
          ))}
        </div>
      )}
    </FormDialog>
  );
}
