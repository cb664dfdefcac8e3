import { Modal, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { call } from "../../api/exact";
import type { TableInfo } from "../../api/types";
import { parseExactly } from "../../lib/json";
import { FormEnd } from "./FormEnd";
import { changeView, tablePath } from "./view";

export function DeleteRow({ table, id, onClose }: { table: TableInfo; id: string; onClose(): void }) {
  const remove = useMutation({
    mutationFn: () => call("DELETE", tablePath(table.name, "/rows"), [parseExactly(id)]),
    onSuccess() {
      changeView({ row: "" });
      onClose();
    },
  });
  return (
    <Modal opened onClose={onClose} title={`Delete this row of ${table.name}?`}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          remove.mutate();
        }}
      >
        <Stack gap="sm">
          <code className="mono table-mistake">{id}</code>
          {table.source && <span className="dim">It comes back if {table.source} sends its key again.</span>}
          <FormEnd
            color="red"
            data-autofocus
            mistake={remove.error?.message}
            loading={remove.isPending}
            onClose={onClose}
          >
            Delete the row
          </FormEnd>
        </Stack>
      </form>
    </Modal>
  );
}
