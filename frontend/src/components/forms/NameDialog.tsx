import { useState } from "react";
import { FormDialog } from "./FormDialog";
import { NameField } from "./fields";

interface Props {
  title: string;
  offered?: string;
  error: string | undefined;
  loading: boolean;
  onSave(name: string): void;
  onClose(): void;
}

export function NameDialog({ offered = "", onSave, ...dialog }: Props) {
  const [name, setName] = useState(offered);
  return (
    <FormDialog action="Save" isUnsaved={name !== offered} onSubmit={() => onSave(name)} {...dialog}>
      <NameField
        pattern="[A-Za-z0-9][A-Za-z0-9_.\-]*"
        title="Letters, digits, dots, hyphens and underscores"
        maxLength={64}
        value={name}
        onChange={setName}
      />
    </FormDialog>
  );
}
