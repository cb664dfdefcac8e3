import { Checkbox, Group, NativeSelect } from "@mantine/core";
import { useSetState } from "@mantine/hooks";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { fieldErrors } from "../../api/fieldErrors";
import { postJson } from "../../api/http";
import { useWordsOfBus } from "../../api/kinds";
import { useTopic } from "../../api/live";
import type { MessageFilter, RecordingInfo } from "../../api/types";
import { FormDialog } from "../../components/forms/FormDialog";
import { NameField, TextField } from "../../components/forms/fields";
import { useIsEdited } from "../../components/forms/useUnsavedWork";
import { notify } from "../../lib/notifications";
import { zoneLabel } from "../../lib/time";
import { useZone } from "../../lib/time/zone";
import { BusField, typedTime } from "./fields";
import { defaultName } from "./names";

const ENDS = [
  { value: "", label: "When it is stopped" },
  { value: "max_count", label: "After a number of messages" },
  { value: "duration", label: "After a duration" },
  { value: "until", label: "At a time" },
];
const BOXES = ["name", "bus", "subject", "text", "regex", "where"];

interface Props {
  bus?: string;
  filter?: MessageFilter;
  onClose(): void;
}

export function RecordDialog({ bus: givenBus = "", filter: givenFilter, onClose }: Props) {
  const zone = useZone();
  const buses = useTopic("buses", {}).frame?.items ?? [];
  const [name, setName] = useState(defaultName(givenFilter?.subject || givenBus || "Recording", zone));
  const [chosenBus, setBus] = useState(givenBus);
  const [filter, changeFilter] = useSetState<MessageFilter>({ ...givenFilter });
  const [end, setEnd] = useState("");
  const [limit, setLimit] = useState("");
  const bus = chosenBus || (buses[0]?.name ?? "");
  const words = useWordsOfBus(bus);
  const isEdited = useIsEdited([name, chosenBus, filter, end, limit]);
  const start = useAction({
    async mutationFn() {
      const ending = end && { [end]: end === "until" ? typedTime(end, limit, zone, "start") : limit.trim() };
      return postJson<RecordingInfo>("/recordings", { name, bus, ...filter, ...ending });
    },
    onSuccess(recording) {
      notify(`Recording ${recording.name}`);
      onClose();
    },
  });
  const errors = fieldErrors(start.error, [...BOXES, end]);
  const limits: Record<string, object> = {
    max_count: { label: "Messages", type: "number", min: 1, placeholder: "1000" },
    duration: { label: "Duration", placeholder: "30s, 5m or 2h" },
    until: { label: `Time (${zoneLabel(zone)})`, placeholder: "17:30, or 2026-03-08 17:30" },
  };

  function box(part: "subject" | "text" | "regex" | "where") {
    const onChange = (text: string) => changeFilter({ [part]: text });
    return { value: filter[part] ?? "", error: errors.get(part), classNames: { input: "mono" }, onChange };
  }

  return (
    <FormDialog
      title="Record from now on"
      action="Start recording"
      isUnsaved={isEdited}
      error={errors.get("")}
      loading={start.isPending}
      onSubmit={start.mutate}
      onClose={onClose}
    >
      <NameField value={name} error={errors.get("name")} onChange={setName} />
      <Group grow gap="xs" align="start">
        <BusField buses={buses} value={bus} error={errors.get("bus")} onChange={setBus} />
        <TextField label={words.Subject} placeholder="any pattern" {...box("subject")} />
      </Group>
      <Group grow gap="xs" align="start">
        <TextField label="Text" placeholder="anywhere" {...box("text")} />
        <TextField label="Regex" {...box("regex")} />
      </Group>
      <TextField label="Where" placeholder="qty > 100 AND side = 'BUY'" {...box("where")} />
      <Checkbox
        label="Invert: record what does not match"
        checked={filter.invert ?? false}
        onChange={(event) => changeFilter({ invert: event.currentTarget.checked })}
      />
      <Group grow gap="xs" align="start">
        <NativeSelect
          label="Ends"
          data={ENDS}
          value={end}
          onChange={(event) => {
            setEnd(event.currentTarget.value);
            setLimit("");
            start.reset();
          }}
        />
        {end && (
          <TextField required {...limits[end]} value={limit} error={errors.get(end)} onChange={setLimit} />
        )}
      </Group>
      <span className="dim">
        It goes on when this page is closed. Find it in Workbench, under Recordings.
      </span>
    </FormDialog>
  );
}
