import { Stack } from "@mantine/core";
import type { ComponentProps, FormEvent, ReactNode } from "react";
import { Dialog } from "./Dialog";
import { FormFooter } from "./FormFooter";
import { useUnsavedWork } from "./useUnsavedWork";

interface FormProps extends ComponentProps<typeof FormFooter> {
  /** The label of the button that submits. */
  action: string;
  /** Closing the dialog by accident, or leaving the page, then asks first. */
  isUnsaved?: boolean;
  onSubmit(): void;
  children: ReactNode;
}

/** For a form whose state should end when its dialog closes. */
export function DialogForm({ action, isUnsaved = false, onSubmit, children, ...end }: FormProps) {
  // What is on its way is not lost, and its arrival often leads to another address.
  useUnsavedWork(isUnsaved && !end.loading);
  function submit(event: FormEvent): void {
    event.preventDefault();
    // The dialog may have been opened from within another form.
    event.stopPropagation();
    onSubmit();
  }
  return (
    <Stack component="form" gap="sm" onSubmit={submit}>
      {children}
      <FormFooter {...end}>{action}</FormFooter>
    </Stack>
  );
}

interface Props extends Omit<FormProps, "size"> {
  title: string;
  size?: number;
  closeOnClickOutside?: boolean;
}

export function FormDialog({ title, size, closeOnClickOutside, ...form }: Props) {
  return (
    <Dialog opened onClose={form.onClose} title={title} size={size} closeOnClickOutside={closeOnClickOutside}>
      <DialogForm {...form} />
    </Dialog>
  );
}
