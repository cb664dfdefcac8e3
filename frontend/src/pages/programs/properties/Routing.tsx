import { Checkbox } from "@mantine/core";
import { TextField } from "../../../components/fields";
import type { Extras } from "../entries";
import { boxesOf, MONO } from "./boxes";

export interface ExtrasProps {
  extras: Extras;
  amend(changes: Partial<Extras>): void;
}

export function Destinations({ extras, amend }: ExtrasProps) {
  const { flag } = boxesOf(extras, amend);
  return (
    <>
      <Checkbox label="Reply to the sender" {...flag("reply")} />
      <Checkbox label="Forward to its subject" {...flag("forward")} />
    </>
  );
}

export function ConditionAndDelay({ extras, amend }: ExtrasProps) {
  const { text } = boxesOf(extras, amend);
  return (
    <>
      <TextField label="Condition" placeholder="always, or such as qty > 100" {...MONO} {...text("when")} />
      <TextField label="Delay" placeholder="250ms, or an expression" {...MONO} {...text("delay")} />
    </>
  );
}
