import { Button, type ButtonProps, Group } from "@mantine/core";

interface Props extends ButtonProps {
  mistake?: string;
  dismiss?: string;
  onClose(): void;
}

/** What is wrong with a dialog's form as a whole, and its buttons. */
export function FormEnd({ mistake, dismiss = "Cancel", onClose, ...submit }: Props) {
  return (
    <>
      {mistake && (
        <span className="bad" role="alert">
          {mistake}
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
