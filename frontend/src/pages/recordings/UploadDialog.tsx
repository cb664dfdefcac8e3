import { FileInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { request } from "../../api/http";
import { useTopic } from "../../api/live";
import { mistakes } from "../../api/mistakes";
import type { RecordingInfo } from "../../api/types";
import { FormDialog } from "../../components/FormDialog";
import { MAX_NAME_LENGTH, NameField } from "../../components/fields";
import { counted } from "../../lib/format";
import { announce } from "../../lib/notices";
import { csrfToken } from "../../lib/site";
import { BusField } from "./fields";

export function UploadDialog({ onClose }: { onClose(): void }) {
  const buses = useTopic("buses", {}).frame?.items ?? [];
  const [file, setFile] = useState<File | null>(null);
  const [typedName, setName] = useState<string | null>(null);
  const [bus, setBus] = useState("local");
  const name = typedName ?? file?.name.replace(/\.\w+$/, "").slice(0, MAX_NAME_LENGTH) ?? "";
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
      announce(`Uploaded ${counted(recording.messages, "message")}`);
      onClose();
    },
  });
  const wrong = mistakes(upload.error, ["name", "bus"]);
  return (
    <FormDialog
      title="Upload a message file"
      action="Upload"
      mistake={wrong.get("")}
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
      <NameField value={name} error={wrong.get("name")} onChange={setName} />
      <BusField
        description="Its subject syntax and Protobuf schemas apply when you browse. Nothing is sent to it."
        buses={buses}
        value={bus}
        error={wrong.get("bus")}
        onChange={setBus}
      />
    </FormDialog>
  );
}
