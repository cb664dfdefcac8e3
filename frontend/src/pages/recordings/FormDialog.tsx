import { Modal, Stack } from "@mantine/core";
import type { ComponentProps, FormEvent, ReactNode } from "react";
import { FormEnd } from "../tables/FormEnd";
import "./recordings.css";

interface Props extends ComponentProps<typeof FormEnd> {
  title: string;
  /** The label of the button that submits. */
  action: string;
  onSubmit(): void;
  children: ReactNode;
}

export function FormDialog({ title, action, onSubmit, children, ...end }: Props) {
  function submit(event: FormEvent): void {
    event.preventDefault();
    // The dialog may have been opened from within another form.
    event.stopPropagation();
    onSubmit();
  }
  return (
    <Modal opened onClose={end.onClose} title={title} size={540} className="recording-dialog">
      <Stack component="form" gap="sm" onSubmit={submit}>
        {children}
        <FormEnd {...end}>{action}</FormEnd>
      </Stack>
    </Modal>
  );
}
