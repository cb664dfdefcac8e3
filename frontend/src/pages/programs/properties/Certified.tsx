import { Checkbox, Group, TagsInput } from "@mantine/core";
import { TextField } from "../../../components/forms/fields";
import type { FormProps } from "../form";
import { bindInputs, Fieldset } from "./inputs";

const DEFAULTS = {
  name: "",
  ledger: "",
  sync: true,
  request_old: true,
  time_limit: "",
  listeners: [] as string[],
};

export function Certified({ form, readOnly, change }: FormProps) {
  const settings = { ...DEFAULTS, ...form.certified };
  const amend = (changes: Partial<typeof settings>) => change({ certified: { ...settings, ...changes } });
  const { text, flag } = bindInputs(settings, amend);
  return (
    <Fieldset title="Certified delivery" readOnly={readOnly}>
      <Checkbox
        label="Certified"
        description="Its ledger keeps each message until every certified listener has it. TIBCO's certified programs count as ordinary ones."
        checked={Boolean(form.certified)}
        onChange={(event) => change({ certified: event.currentTarget.checked ? DEFAULTS : null })}
      />
      {form.certified && (
        <>
          <Group grow gap="xs" align="start">
            <TextField
              label="Correspondent"
              placeholder={`program-${form.name || "NAME"}`}
              {...text("name")}
            />
            <TextField label="Ledger file" placeholder="one of its own" {...text("ledger")} />
          </Group>
          <Group grow gap="xs" align="start">
            <TagsInput
              label="Listeners registered beforehand"
              value={settings.listeners}
              onChange={(listeners) => amend({ listeners })}
            />
            <TextField label="Time limit" placeholder="none, or such as 1h" {...text("time_limit")} />
          </Group>
          <Checkbox label="Synchronise the ledger" {...flag("sync")} />
          <Checkbox label="Request old messages" {...flag("request_old")} />
        </>
      )}
    </Fieldset>
  );
}
