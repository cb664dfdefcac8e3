import { Button, Popover, TextInput } from "@mantine/core";
import { type FormEvent, useState } from "react";
import { IconChevronDown, IconClock } from "../components/icons";
import { parseTime, TimeInputError, wallClock, zoneLabel } from "../lib/time";
import { useZone } from "../lib/time/zone";
import { between, DAY, fixedRange, HOUR, lastSeconds, MINUTE, rangeLabel, type TimeRange } from "./range";
import "./RangePicker.css";

const PRESETS = [5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];

interface Props {
  value: TimeRange;
  onChange(range: TimeRange): void;
}

type End = "since" | "until";

function CustomRange({ value, onChange }: Props) {
  const zone = useZone();
  const [texts, setTexts] = useState(() => {
    const shown = (iso: string) => {
      if (Number.isNaN(Date.parse(iso))) return iso;
      const { date, clock } = wallClock(Date.parse(iso), zone);
      return `${date} ${clock}`;
    };
    const { since, until } = fixedRange(value);
    return { since: shown(since), until: shown(until) };
  });
  const [errors, setErrors] = useState<Partial<Record<End, string>>>({});

  function submit(event: FormEvent): void {
    event.preventDefault();
    const found: typeof errors = {};
    const read = (end: End) => {
      try {
        return parseTime(texts[end], zone, "start").replace(".000000", "");
      } catch (error) {
        if (!(error instanceof TimeInputError)) throw error;
        found[end] = error.message;
        return "";
      }
    };
    const [since, until] = [read("since"), texts.until.trim() && read("until")];
    if (!found.until && Date.parse(since) >= (until ? Date.parse(until) : Date.now())) {
      found.since = `This is not before ${until ? "the end" : "now"}; give an earlier time`;
    }
    setErrors(found);
    if (!found.since && !found.until) onChange(between(since, until));
  }

  const box = (end: End, label: string) => (
    <TextInput
      label={`${label} (${zoneLabel(zone)})`}
      placeholder={end === "until" ? "Now" : "2026-03-08 15:04"}
      value={texts[end]}
      error={errors[end]}
      onChange={(event) => setTexts({ ...texts, [end]: event.currentTarget.value })}
    />
  );
  return (
    <form onSubmit={submit}>
      {box("since", "From")}
      {box("until", "To")}
      <Button type="submit">Show this range</Button>
    </form>
  );
}

/** A button that names a time range, and opens the presets and a form for any other. */
export function RangePicker({ id, value, onChange }: Props & { id?: string }) {
  const zone = useZone();
  const [opened, setOpened] = useState(false);

  function choose(range: TimeRange): void {
    setOpened(false);
    onChange(range);
  }

  return (
    <Popover
      id={id}
      opened={opened}
      onChange={setOpened}
      position="bottom-end"
      shadow="md"
      trapFocus
      returnFocus
    >
      <Popover.Target>
        <Button
          variant="default"
          flex="none"
          aria-label={`Time range: ${rangeLabel(value, zone)}`}
          leftSection={<IconClock size={14} />}
          rightSection={<IconChevronDown size={12} />}
          onClick={() => setOpened(!opened)}
        >
          {rangeLabel(value, zone)}
        </Button>
      </Popover.Target>
      <Popover.Dropdown className="range-picker">
        <Button.Group orientation="vertical">
          {PRESETS.map(lastSeconds).map((preset) => {
            const current = !value.since && value.last === preset.last;
            return (
              <Button
                key={preset.last}
                variant={current ? "light" : "subtle"}
                color={current ? undefined : "gray"}
                justify="start"
                h={26}
                data-autofocus={current || undefined}
                onClick={() => choose(preset)}
              >
                {rangeLabel(preset, zone)}
              </Button>
            );
          })}
        </Button.Group>
        <CustomRange value={value} onChange={choose} />
      </Popover.Dropdown>
    </Popover>
  );
}
