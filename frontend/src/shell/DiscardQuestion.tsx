import { Button, Group, Stack } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { Dialog } from "../components/forms/Dialog";
import { useStore } from "../lib/store";
import { discardQuestion, hasUnsavedWork } from "../lib/unsaved";

// Above any other dialog, whose closing it may be about.
const Z_INDEX = 250;

export function DiscardQuestion() {
  const question = useStore(discardQuestion);
  useWindowEvent("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
  if (!question) return null;
  const answer = (then?: () => void) => () => {
    discardQuestion.set(null);
    then?.();
  };
  return (
    <Dialog opened onClose={answer(question.keep)} title="Discard your changes?" zIndex={Z_INDEX}>
      <Stack gap="sm">
        They are not saved, and cannot be brought back.
        <Group justify="end" gap="xs">
          <Button variant="default" data-autofocus onClick={answer(question.keep)}>
            Keep editing
          </Button>
          <Button color="red" onClick={answer(question.discard)}>
            Discard
          </Button>
        </Group>
      </Stack>
    </Dialog>
  );
}
