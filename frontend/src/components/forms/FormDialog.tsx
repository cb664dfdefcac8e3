import { Modal, Stack } from "@mantine/core";
import type { ComponentProps, FormEvent, ReactNode } from "react";
import { FormFooter } from "./FormFooter";

interface FormProps extends ComponentProps<typeof FormFooter> {
  /** The label of the button that submits. */
  action: string;
  onSubmit(): void;
  children: ReactNode;
}

/** For a form whose state should end when its dialog closes. */
export function DialogForm({ action, onSubmit, children, ...end }: FormProps) {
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

interface Props extends FormProps {
  title: string;
  closeOnClickOutside?: boolean;
}

export function FormDialog({ title, closeOnClickOutside, ...form }: Props) {
  return (
    <Modal opened onClose={form.onClose} title={title} closeOnClickOutside={closeOnClickOutside}>
      <DialogForm {...form} />
    </Modal>
  );
}
