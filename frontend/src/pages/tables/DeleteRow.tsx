import { useAction } from "../../api/actions";
import { requestExact } from "../../api/exact";
import type { TableInfo } from "../../api/types";
import { FormDialog } from "../../components/forms/FormDialog";
import { parseExactly } from "../../lib/json";
import { changeView, tablePath } from "./view";

export function DeleteRow({ table, id, onClose }: { table: TableInfo; id: string; onClose(): void }) {
  const remove = useAction({
    mutationFn: () => requestExact("DELETE", tablePath(table.name, "/rows"), [parseExactly(id)]),
    onSuccess() {
      changeView({ row: "" });
      onClose();
    },
  });
  return (
    <FormDialog
      title={`Delete this row of ${table.name}?`}
      action="Delete the row"
      color="red"
      data-autofocus
      error={remove.error?.message}
      loading={remove.isPending}
      onSubmit={remove.mutate}
      onClose={onClose}
    >
      <code className="mono">{id}</code>
      {table.source && <span className="dim">It comes back if {table.source} sends its key again.</span>}
    </FormDialog>
  );
}
