import { Button } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { ReplayDialog } from "./ReplayDialog";

export function ReplayList({ name, isEdited }: { name: string; isEdited: boolean }) {
  const [opened, { open, close }] = useDisclosure();
  return (
    <>
      <Button variant="default" onClick={open}>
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
