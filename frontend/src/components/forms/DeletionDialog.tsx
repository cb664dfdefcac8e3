import type { UseMutationResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { FormDialog } from "./FormDialog";

interface Props {
  name: string;
  deletion: UseMutationResult<unknown, Error, void>;
  onClose(): void;
  /** What goes with it, and what stays. */
  children: ReactNode;
}

export function DeletionDialog({ name, deletion, onClose, children }: Props) {
  return (
    <FormDialog
      title={`Delete ${name}?`}
      action="Delete"
      color="red"
      error={deletion.error?.message}
      loading={deletion.isPending}
      onSubmit={deletion.mutate}
      onClose={onClose}
    >
      {children}
    </FormDialog>
  );
}
