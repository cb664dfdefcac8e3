import { Button, Group, Stack } from "@mantine/core";
import { type Choice, saveQuestion } from "../api/changes";
import { Dialog } from "../components/forms/Dialog";
import { Differences, PlanView } from "../components/plans/PlanView";
import { useStore } from "../lib/store";

// Above the dialog whose form is being saved.
const Z_INDEX = 240;

/** What happened, without the advice that a program's caller gets after it. */
function whatHappened(detail: string): string {
  const [first = ""] = detail.split("; ");
  return `${first.charAt(0).toUpperCase()}${first.slice(1)}.`;
}

export function SaveQuestion() {
  const question = useStore(saveQuestion);
  if (!question) return null;
  const choose = (choice: Choice) => () => question.answer(choice);
  const dialog = { opened: true, size: 680, zIndex: Z_INDEX, onClose: choose("cancel") };
  const keepEditing = (
    <Button variant="default" data-autofocus onClick={choose("cancel")}>
      Keep editing
    </Button>
  );
  if ("plan" in question) {
    const loses = question.plan.losses.length > 0;
    return (
      <Dialog {...dialog} title={loses ? "Save, and lose this?" : "Save all of this?"}>
        <Stack gap="sm">
          <PlanView plan={question.plan} />
          <Group justify="end" gap="xs">
            {keepEditing}
            <Button color={loses ? "red" : undefined} onClick={choose("save")}>
              {loses ? "Save anyway" : "Save all"}
            </Button>
          </Group>
        </Stack>
      </Dialog>
    );
  }
  const { detail, differences, version } = question.stale;
  return (
    <Dialog {...dialog} title={version ? "Somebody else has saved this" : "Somebody has deleted this"}>
      <Stack gap="sm">
        <span>{whatHappened(detail)} Your changes are not saved, and are still in the editor.</span>
        <Differences differences={differences ?? []} headings={["Stored", "Yours"]} />
        <Group justify="end" gap="xs">
          {keepEditing}
          {question.mayTake && (
            <Button variant="default" onClick={choose("take")}>
              {version ? "Take the stored version" : "Discard mine"}
            </Button>
          )}
          <Button color="red" onClick={choose("save")}>
            {version ? "Save over it" : "Create it again"}
          </Button>
        </Group>
      </Stack>
    </Dialog>
  );
}
