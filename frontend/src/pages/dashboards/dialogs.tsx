import { Checkbox, TextInput } from "@mantine/core";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { remove } from "../../api/http";
import type { Dashboard } from "../../api/types";
import { FormDialog } from "../../components/forms/FormDialog";
import { useIsEdited } from "../../components/forms/useUnsavedWork";
import { DeletionDialog } from "../../components/plans/DeletionDialog";
import { navigate } from "../../lib/address";
import { notify, notifyFailure } from "../../lib/notifications";
import { HOUR } from "../../metrics/range";
import { dashboardPath, saveDashboard } from "./api";
import { dashboardUrl } from "./view";

interface NameProps {
  /** What to save under the name; by default an empty dashboard. */
  original?: Dashboard;
  mayRename?: boolean;
  onSaved?(): void;
  onClose(): void;
}

export function NameDialog({ original, mayRename, onSaved, onClose }: NameProps) {
  const [name, setName] = useState("");
  const [title, setTitle] = useState(original?.title ?? "");
  const [renames, setRenames] = useState(false);
  const isEdited = useIsEdited([name, title]);
  const save = useAction({
    async mutationFn() {
      const home = renames && Boolean(original?.home);
      const saved = await saveDashboard({
        range: HOUR,
        panels: [],
        ...original,
        name,
        title,
        home,
        version: 0,
      });
      if (saved && original && renames) {
        // The old one stays if a role is given it by its name, or if somebody has saved it meanwhile.
        // Handing on "home" has been one more save of it.
        const version = original.version + Number(home);
        await remove(dashboardPath(original.name), { version }).catch((error) =>
          notifyFailure(`Could not delete ${original.name}`, error),
        );
      }
      return saved;
    },
    onSuccess(saved) {
      if (!saved) return;
      onSaved?.();
      onClose();
      navigate(dashboardUrl(name));
    },
  });
  return (
    <FormDialog
      title={original ? "Save as" : "New dashboard"}
      action={original ? "Save" : "Create"}
      isUnsaved={isEdited}
      loading={save.isPending}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        description="Its address holds this name"
        required
        pattern="[^\/.][^\/]*"
        title="A name has no slash, and does not begin with a dot"
        data-autofocus
        maxLength={64}
        value={name}
        error={save.error?.message}
        onChange={(event) => setName(event.currentTarget.value)}
      />
      <TextInput
        label="Title"
        maxLength={100}
        value={title}
        onChange={(event) => setTitle(event.currentTarget.value)}
      />
      {mayRename && (
        <Checkbox
          label={`Rename: delete ${original?.name} afterwards`}
          checked={renames}
          onChange={(event) => setRenames(event.currentTarget.checked)}
        />
      )}
    </FormDialog>
  );
}

export function DeleteDialog({ name, onClose }: { name: string; onClose(): void }) {
  function onDeleted(): void {
    notify(`Deleted ${name}`);
    navigate(dashboardUrl());
  }
  return (
    <DeletionDialog name={name} path={dashboardPath(name)} onDeleted={onDeleted} onClose={onClose}>
      It disappears for everybody, also from walls. The data that it shows stays.
    </DeletionDialog>
  );
}
