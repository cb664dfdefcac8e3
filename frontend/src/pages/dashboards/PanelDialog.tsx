import { TextInput } from "@mantine/core";
import { useState } from "react";
import type { Panel } from "../../api/types";
import { FormDialog } from "../../components/forms/FormDialog";
import { useIsEdited } from "../../components/forms/useUnsavedWork";
import { KINDS } from "./panels/kinds";

interface Props {
  initial: Panel;
  isNew: boolean;
  onDone(panel: Panel): void;
  onClose(): void;
}

export function PanelDialog({ initial, isNew, onDone, onClose }: Props) {
  const [panel, setPanel] = useState(initial);
  const isEdited = useIsEdited(panel);
  const { label, form: Fields } = KINDS[panel.kind];
  const change = (changes: Partial<Panel>) => setPanel((before) => ({ ...before, ...changes }));
  return (
    <FormDialog
      title={label}
      action={isNew ? "Add" : "Apply"}
      closeOnClickOutside={false}
      isUnsaved={isEdited}
      onSubmit={() => onDone(panel)}
      onClose={onClose}
    >
      <TextInput
        label="Title"
        placeholder="By default, what it shows"
        data-autofocus
        maxLength={100}
        value={panel.title}
        onChange={(event) => change({ title: event.currentTarget.value })}
      />
      <Fields panel={panel} onChange={change} />
    </FormDialog>
  );
}
