import { Button, type ButtonProps, Group } from "@mantine/core";

interface Props extends ButtonProps {
  error?: string;
  dismiss?: string;
  onClose(): void;
}

/** What is wrong with a dialog's form as a whole, and its buttons. */
export function FormFooter({ error, dismiss = "Cancel", onClose, ...submit }: Props) {
  return (
    <>
      {error && (
        <span className="bad" role="alert">
          {error}
        </span>
      )}
      <Group justify="end" gap="xs">
        <Button variant="default" onClick={onClose}>
          {dismiss}
        </Button>
        <Button type="submit" {...submit} />
      </Group>
    </>
  );
}
