import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { call } from "../../api/exact";
import { remove } from "../../api/http";
import type { RecordingInfo } from "../../api/types";
import { counted } from "../../lib/format";
import { FormDialog } from "./FormDialog";
import { NameField } from "./fields";
import { recordingPath } from "./links";

interface Props {
  recording: RecordingInfo;
  onClose(): void;
}

export function RenameDialog({ recording, onClose }: Props) {
  const [name, setName] = useState(recording.name);
  const rename = useMutation({
    mutationFn: () => call("PATCH", recordingPath(recording.id), { name }),
    onSuccess: onClose,
  });
  return (
    <FormDialog
      title={`Rename ${recording.name}`}
      action="Rename"
      mistake={rename.error?.message}
      loading={rename.isPending}
      onSubmit={rename.mutate}
      onClose={onClose}
    >
      <NameField value={name} onChange={setName} />
    </FormDialog>
  );
}

export function DeleteDialog({ recording, onClose }: Props) {
  const deletion = useMutation({ mutationFn: () => remove(recordingPath(recording.id)), onSuccess: onClose });
  return (
    <FormDialog
      title={`Delete ${recording.name}?`}
      action="Delete"
      color="red"
      mistake={deletion.error?.message}
      loading={deletion.isPending}
      onSubmit={deletion.mutate}
      onClose={onClose}
    >
      <span>
        {recording.state !== "ended" && "It is still recording. "}
        Its {counted(recording.messages, "message")} will be gone for good.
      </span>
    </FormDialog>
  );
}
