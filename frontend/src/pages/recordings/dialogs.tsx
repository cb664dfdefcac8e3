import { useState } from "react";
import { useAction } from "../../api/actions";
import { saveChange } from "../../api/changes";
import type { RecordingInfo } from "../../api/types";
import { FormDialog } from "../../components/forms/FormDialog";
import { NameField } from "../../components/forms/fields";
import { DeletionDialog } from "../../components/plans/DeletionDialog";
import { recordingPath } from "./links";

interface Props {
  recording: RecordingInfo;
  onClose(): void;
}

export function RenameDialog({ recording, onClose }: Props) {
  const [read] = useState(recording.name);
  const [name, setName] = useState(read);
  const rename = useAction({
    mutationFn: () =>
      saveChange({
        method: "PATCH",
        path: recordingPath(recording.id),
        body: { name },
        version: read,
        onTakeStored: onClose,
      }),
    onSuccess: (saved) => saved && onClose(),
  });
  return (
    <FormDialog
      title={`Rename ${recording.name}`}
      action="Rename"
      isUnsaved={name !== read}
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
  return (
    <DeletionDialog
      name={recording.name}
      path={recordingPath(recording.id)}
      onDeleted={onClose}
      onClose={onClose}
    >
      {recording.state !== "ended" && "It is still recording. "}It will be gone for good.
    </DeletionDialog>
  );
}
