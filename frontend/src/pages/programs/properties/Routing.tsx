import { Checkbox } from "@mantine/core";
import { useWords } from "../../../api/kinds";
import { TextField } from "../../../components/forms/fields";
import type { Extras } from "../entries";
import { bindInputs, MONO } from "./inputs";

export interface ExtrasProps {
  extras: Extras;
  amend(changes: Partial<Extras>): void;
}

export function Destinations({ extras, amend }: ExtrasProps) {
  const words = useWords();
  const { flag } = bindInputs(extras, amend);
  return (
    <>
      <Checkbox label="Reply to the sender" {...flag("reply")} />
      <Checkbox label={`Forward to its ${words.subject}`} {...flag("forward")} />
    </>
  );
}

export function ConditionAndDelay({ extras, amend }: ExtrasProps) {
  const { text } = bindInputs(extras, amend);
  return (
    <>
      <TextField label="Condition" placeholder="always, or such as qty > 100" {...MONO} {...text("when")} />
      <TextField label="Delay" placeholder="250ms, or an expression" {...MONO} {...text("delay")} />
    </>
  );
}
