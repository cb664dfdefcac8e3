import { Button } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { notifyFailure } from "../../../lib/notifications";
import { ReplayDialog } from "./ReplayDialog";

interface Props {
  name: string;
  isEdited: boolean;
  /** Fails if the list may not be sent now. */
  prepare(): Promise<unknown>;
}

export function ReplayList({ name, isEdited, prepare }: Props) {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button
        variant="default"
        onClick={() => prepare().then(open, (error) => notifyFailure("The list was not replayed", error))}
      >
        Replay
      </Button>
      {opened && (
        <ReplayDialog name={name} source={{ list: name }} onClose={close}>
          {isEdited && (
            <span className="warn">The list is sent as it was last saved, without your changes.</span>
          )}
        </ReplayDialog>
      )}
    </>
  );
}
