import { Button, Group, Modal, Stack, TextInput } from "@mantine/core";
import { useState } from "react";
import type { Panel } from "../../api/types";
import { KINDS } from "./panels/kinds";

interface Props {
  initial: Panel;
  isNew: boolean;
  onDone(panel: Panel): void;
  onClose(): void;
}

export function PanelDialog({ initial, isNew, onDone, onClose }: Props) {
  const [panel, setPanel] = useState(initial);
  const { label, form: Fields } = KINDS[panel.kind];
  const change = (changes: Partial<Panel>) => setPanel((before) => ({ ...before, ...changes }));
  return (
    <Modal opened onClose={onClose} title={label} closeOnClickOutside={false}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onDone(panel);
        }}
      >
        <Stack gap="sm">
          <TextInput
            label="Title"
            placeholder="By default, what it shows"
            data-autofocus
            maxLength={100}
            value={panel.title}
            onChange={(event) => change({ title: event.currentTarget.value })}
          />
          <Fields panel={panel} onChange={change} />
          <Group justify="end" gap="xs">
            <Button variant="default" onClick={onClose}>
              Cancel
            </Button>
            <Button type="submit">{isNew ? "Add" : "Apply"}</Button>
          </Group>
        </Stack>
      </form>
    </Modal>
  );
}
