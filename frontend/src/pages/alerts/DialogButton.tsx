import { Button, type ButtonProps } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import type { ReactNode } from "react";
import { Dialog } from "../../components/forms/Dialog";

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
      <Dialog opened={opened} onClose={close} title={title}>
        {children(close)}
      </Dialog>
    </>
  );
}
