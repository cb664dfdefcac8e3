import { Button, type ButtonProps, Modal } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { ReactNode } from "react";

interface Props extends Omit<ButtonProps, "children"> {
  label: string;
  title: string;
  children(close: () => void): ReactNode;
}

export function DialogButton({ label, title, children, ...props }: Props) {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button variant="default" flex="none" onClick={open} {...props}>
        {label}
      </Button>
      <Modal opened={opened} onClose={close} title={title}>
        {children(close)}
      </Modal>
    </>
  );
}
