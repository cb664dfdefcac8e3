import { Button, Checkbox, Menu, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { useMe } from "../../api/queries";
import type { Dashboard, Panel } from "../../api/types";
import { Empty } from "../../components/Empty";
import { IconPlus } from "../../components/icons";
import { notify } from "../../lib/notifications";
import { askToDiscard } from "../../lib/unsaved";
import type { TimeRange } from "../../metrics/range";
import { saveDashboard } from "./api";
import { DashboardBar } from "./DashboardBar";
import { NameDialog } from "./dialogs";
import { Grid } from "./grid/Grid";
import { firstFreePlace, MAX_PANELS } from "./grid/layout";
import { PanelDialog } from "./PanelDialog";
import { KINDS, newPanel } from "./panels/kinds";

interface Props {
  draft: Dashboard;
  /** Missing once somebody has deleted it. */
  saved?: Dashboard;
  isEdited: boolean;
  range: TimeRange;
  /** Null ends the editing. */
  onChange(draft: Dashboard | null): void;
  onSaved(saved: Dashboard): void;
}

export function DashboardEditor({ draft, saved, isEdited, range, onChange, onSaved }: Props) {
  const { panels } = draft;
  const isAdmin = useMe()?.role === "admin";
  const [form, setForm] = useState<{ index: number; panel: Panel } | null>(null);
  const [naming, nameDialog] = useDisclosure();
  const change = (changes: Partial<Dashboard>) => onChange({ ...draft, ...changes });
  const finished = { ...draft, range: range.last };
  const discard = () => onChange(null);
  const save = useAction({
    mutationFn: () => saveDashboard(finished, discard),
    onSuccess(board) {
      if (!board) return;
      notify(`Saved ${board.name}`);
      onSaved(board);
      onChange(null);
    },
  });

  function add(kind: Panel["kind"]): void {
    setForm({
      index: panels.length,
      panel: { ...newPanel(kind), ...firstFreePlace(panels, KINDS[kind].size) },
    });
  }

  return (
    <>
      <DashboardBar title={draft.title || draft.name} range={range}>
        <Button variant="default" onClick={() => (isEdited ? askToDiscard(discard) : discard())}>
          Discard changes
        </Button>
        <Button variant={draft.may_change ? "default" : "filled"} onClick={nameDialog.open}>
          Save as
        </Button>
        {draft.may_change && (
          <Button loading={save.isPending} onClick={() => save.mutate()}>
            Save
          </Button>
        )}
      </DashboardBar>
      <div className="pane-head board-tools">
        <Menu position="bottom-start">
          <Menu.Target>
            <Button
              variant="light"
              leftSection={<IconPlus size={14} />}
              disabled={panels.length >= MAX_PANELS}
            >
              {panels.length < MAX_PANELS ? "Add a panel" : `${MAX_PANELS} panels at most`}
            </Button>
          </Menu.Target>
          <Menu.Dropdown>
            {(Object.keys(KINDS) as Panel["kind"][]).map((kind) => (
              <Menu.Item key={kind} onClick={() => add(kind)}>
                {KINDS[kind].label}
              </Menu.Item>
            ))}
          </Menu.Dropdown>
        </Menu>
        <TextInput
          w={220}
          aria-label="Title of the dashboard"
          placeholder="Title"
          maxLength={100}
          value={draft.title}
          onChange={(event) => change({ title: event.currentTarget.value })}
        />
        {isAdmin && (
          <Checkbox
            label="Logins open on it"
            checked={draft.home}
            onChange={(event) => change({ home: event.currentTarget.checked })}
          />
        )}
        <span className="push clip dim">
          {draft.may_change
            ? "Drag a panel or its corner. Arrow keys move it, and with Shift resize it."
            : `This one belongs to ${draft.owner || "the admins"}; save your changes under another name.`}
        </span>
      </div>
      {save.error && (
        <div className="banner" role="alert" data-tone="bad">
          <strong>Not saved:</strong> {save.error.message}
        </div>
      )}
      {panels.length === 0 ? (
        <Empty title="No panels yet">Start with Add a panel, above.</Empty>
      ) : (
        <Grid
          panels={panels}
          range={range}
          editing={{
            onChange: (changed) => change({ panels: changed }),
            onConfigure: (index) => setForm({ index, panel: panels[index] as Panel }),
          }}
        />
      )}
      {form && (
        <PanelDialog
          initial={form.panel}
          isNew={form.index === panels.length}
          onClose={() => setForm(null)}
          onDone={(panel) => {
            change({ panels: panels.toSpliced(form.index, 1, panel) });
            setForm(null);
          }}
        />
      )}
      {naming && (
        <NameDialog
          original={finished}
          mayRename={saved?.may_change && saved.version === draft.version}
          onSaved={() => onChange(null)}
          onClose={nameDialog.close}
        />
      )}
    </>
  );
}
