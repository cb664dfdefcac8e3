import { Button, Checkbox, Group, Paper, Stack, Textarea, TextInput } from "@mantine/core";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { saveChange } from "../../api/changes";
import { apiQuery, queryClient } from "../../api/queries";
import type { components } from "../../api/schema";
import { useIsEdited, useUnsavedWork } from "../../components/forms/useUnsavedWork";
import { IconButton } from "../../components/IconButton";
import { IconTrash } from "../../components/icons";
import { DeletionDialog } from "../../components/plans/DeletionDialog";

type Schemas = components["schemas"];
type Row = Record<string, string | number>;

export const rulesQuery = apiQuery<Schemas["SavedRulesList"]>("/comparisons", { limit: 1000 });

const pathOf = (name: string) => `/comparisons/${encodeURIComponent(name)}`;

const SWITCHES = [
  ["ignore_field_order", "Ignore the order of fields", false],
  ["ignore_item_order", "Ignore the order of items", false],
  ["ignore_message_order", "Ignore the order of messages", false],
  ["compare_subjects", "Compare subjects", true],
  ["compare_replies", "Compare reply subjects", false],
  ["compare_headers", "Compare headers", true],
] as const;

interface RowsProps {
  noun: string;
  /** Each key's label. */
  columns: Record<string, string>;
  blank: Row;
  rows: Row[];
  onChange(rows: Row[]): void;
}

function Rows({ noun, columns, blank, rows, onChange }: RowsProps) {
  return (
    <>
      {rows.map((row, at) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a row has nothing else
        <Group key={at} gap="xs" align="end">
          {Object.entries(columns).map(([key, label]) => (
            <TextInput
              key={key}
              flex={1}
              label={label}
              value={row[key]}
              onChange={({ currentTarget: { value } }) =>
                onChange(rows.map((each) => (each === row ? { ...row, [key]: value } : each)))
              }
            />
          ))}
          <IconButton
            icon={IconTrash}
            label={`Remove the ${noun}`}
            onClick={() => onChange(rows.filter((each) => each !== row))}
          />
        </Group>
      ))}
      <Button variant="subtle" w="fit-content" onClick={() => onChange([...rows, { ...blank }])}>
        Add a {noun}
      </Button>
    </>
  );
}

/** `onDone` hears the name of the rules that are to be used. */
export function RulesForm({ saved, onDone }: { saved?: Schemas["SavedRules"]; onDone(name: string): void }) {
  const [name, setName] = useState(saved?.name ?? "");
  const [settings, setSettings] = useState(saved?.settings ?? {});
  const [ignore, setIgnore] = useState(((settings.ignore ?? []) as string[]).join("\n"));
  const rowsOf = (key: string) => ({
    rows: (settings[key] ?? []) as Row[],
    onChange: (rows: Row[]) => setSettings({ ...settings, [key]: rows }),
  });
  const [read] = useState(saved?.version);
  const [deleting, setDeleting] = useState(false);
  useUnsavedWork(useIsEdited([name, settings, ignore]));
  async function finish(chosen: string): Promise<void> {
    await queryClient.invalidateQueries(rulesQuery);
    onDone(chosen);
  }
  const store = useAction({
    async mutationFn() {
      const body = { ...settings, ignore: ignore.split("\n").filter((line) => line.trim()) };
      const version = name === saved?.name ? read : "";
      const onTakeStored = () => finish(name);
      if (await saveChange({ method: "PUT", path: pathOf(name), body, version, onTakeStored }))
        await finish(name);
    },
  });
  return (
    <Paper withBorder p="sm">
      <Stack gap="xs">
        <TextInput
          label="Name of the rules"
          maxLength={64}
          value={name}
          onChange={(event) => setName(event.currentTarget.value)}
        />
        <Textarea
          label="Paths to ignore"
          description="One on each line, such as sent_at, order.lines[*].id or **.id"
          value={ignore}
          onChange={(event) => setIgnore(event.currentTarget.value)}
        />
        <Group gap="xs">
          {SWITCHES.map(([key, label, usual]) => (
            <Checkbox
              key={key}
              w="30%"
              label={label}
              checked={Boolean(settings[key] ?? usual)}
              onChange={(event) => setSettings({ ...settings, [key]: event.currentTarget.checked })}
            />
          ))}
        </Group>
        <Rows
          noun="tolerance"
          columns={{ path: "Path; empty for every number", absolute: "Absolute", relative: "Relative" }}
          blank={{ path: "", absolute: 0, relative: 0 }}
          {...rowsOf("tolerances")}
        />
        <Rows
          noun="pattern"
          columns={{ path: "Path", pattern: "Regular expression that both must match" }}
          blank={{ path: "", pattern: "" }}
          {...rowsOf("patterns")}
        />
        {store.error && <span className="bad">{store.error.message}</span>}
        <Group gap="xs" justify="end">
          {saved && (
            <Button variant="subtle" color="red" mr="auto" onClick={() => setDeleting(true)}>
              Delete the rules
            </Button>
          )}
          <Button variant="default" onClick={() => onDone(saved?.name ?? "")}>
            Cancel
          </Button>
          <Button disabled={!name} loading={store.isPending} onClick={() => store.mutate()}>
            Save the rules
          </Button>
        </Group>
      </Stack>
      {deleting && saved && (
        <DeletionDialog
          name={saved.name}
          path={pathOf(saved.name)}
          onDeleted={() => finish("")}
          onClose={() => setDeleting(false)}
        >
          The rules disappear for everybody.
        </DeletionDialog>
      )}
    </Paper>
  );
}
