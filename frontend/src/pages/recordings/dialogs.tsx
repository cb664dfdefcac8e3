import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { requestExact } from "../../api/exact";
import { remove } from "../../api/http";
import type { RecordingInfo } from "../../api/types";
import { DeletionDialog } from "../../components/forms/DeletionDialog";
import { FormDialog } from "../../components/forms/FormDialog";
import { NameField } from "../../components/forms/fields";
import { counted } from "../../lib/format";
import { recordingPath } from "./links";

interface Props {
  recording: RecordingInfo;
  onClose(): void;
}

export function RenameDialog({ recording, onClose }: Props) {
  const [name, setName] = useState(recording.name);
  const rename = useMutation({
    mutationFn: () => requestExact("PATCH", recordingPath(recording.id), { name }),
    onSuccess: onClose,
  });
  return (
    <FormDialog
      title={`Rename ${recording.name}`}
      action="Rename"
      error={rename.error?.message}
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
    <DeletionDialog name={recording.name} deletion={deletion} onClose={onClose}>
      <span>
        {recording.state !== "ended" && "It is still recording. "}
        Its {counted(recording.messages, "message")} will be gone for good.
      </span>
    </DeletionDialog>
  );
}
