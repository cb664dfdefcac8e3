import { FileInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { fieldErrors } from "../../api/fieldErrors";
import { request } from "../../api/http";
import { useTopic } from "../../api/live";
import type { RecordingInfo } from "../../api/types";
import { FormDialog } from "../../components/forms/FormDialog";
import { MAX_NAME_LENGTH, NameField } from "../../components/forms/fields";
import { counted, truncate } from "../../lib/format";
import { notify } from "../../lib/notifications";
import { csrfToken } from "../../lib/site";
import { BusField } from "./fields";

export function UploadDialog({ onClose }: { onClose(): void }) {
  const buses = useTopic("buses", {}).frame?.items ?? [];
  const [file, setFile] = useState<File | null>(null);
  const [typedName, setName] = useState<string | null>(null);
  const [bus, setBus] = useState("local");
  const name = typedName ?? truncate(file?.name.replace(/\.\w+$/, "") ?? "", MAX_NAME_LENGTH);
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);
  const upload = useMutation({
    async mutationFn(body: File): Promise<RecordingInfo> {
      running.current = new AbortController();
      const headers = { "X-CSRFToken": csrfToken(), "Content-Type": "application/octet-stream" };
      const init = { method: "POST", headers, body, signal: running.current.signal };
      return (await request("/recordings/file", { name, bus, file_name: body.name }, init)).json();
    },
    onSuccess(recording) {
      notify(`Uploaded ${counted(recording.messages, "message")}`);
      onClose();
    },
  });
  const errors = fieldErrors(upload.error, ["name", "bus"]);
  return (
    <FormDialog
      title="Upload a message file"
      action="Upload"
      error={errors.get("")}
      disabled={!file}
      loading={upload.isPending}
      onSubmit={() => file && upload.mutate(file)}
      onClose={onClose}
    >
      <FileInput
        data-autofocus
        label="File"
        placeholder=".jsonl, .xml, .rbz or .csv"
        value={file}
        onChange={(chosen) => {
          setFile(chosen);
          upload.reset();
        }}
      />
      <NameField value={name} error={errors.get("name")} onChange={setName} />
      <BusField
        description="Its subject syntax and Protobuf schemas apply when you browse. Nothing is sent to it."
        buses={buses}
        value={bus}
        error={errors.get("bus")}
        onChange={setBus}
      />
    </FormDialog>
  );
}
