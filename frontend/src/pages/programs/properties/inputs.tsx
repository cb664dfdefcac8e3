/** Ties Mantine's inputs to a form's settings. */

import { NativeSelect, type NativeSelectProps, NumberInput, type NumberInputProps } from "@mantine/core";
import { type ChangeEvent, type ReactNode, useState } from "react";

type NamesOf<Settings, Value> = {
  [Name in keyof Settings]: Settings[Name] extends Value ? Name : never;
}[keyof Settings];

export const MONO = { classNames: { input: "mono" } };

export function bindInputs<Settings>(settings: Settings, change: (changes: Partial<Settings>) => void) {
  const set = (name: keyof Settings, value: unknown) => change({ [name]: value } as Partial<Settings>);
  return {
    text: (name: NamesOf<Settings, string>) => ({
      value: settings[name] as string,
      onChange: (value: string) => set(name, value),
    }),
    number: (name: NamesOf<Settings, number>) => ({
      value: settings[name] as number,
      onChange: (value: number) => set(name, value),
    }),
    flag: (name: NamesOf<Settings, boolean>) => ({
      checked: settings[name] as boolean,
      onChange: (event: ChangeEvent<HTMLInputElement>) => set(name, event.currentTarget.checked),
    }),
  };
}

interface NumberProps extends Omit<NumberInputProps, "value" | "onChange"> {
  value: number;
  onChange(value: number): void;
}

/** It is empty for 0, so that its placeholder can say what 0 means. */
export function NumberField({ value, onChange, ...props }: NumberProps) {
  const [typed, setTyped] = useState<string | number>(value || "");
  return (
    <NumberInput
      hideControls
      allowNegative={false}
      allowDecimal={false}
      value={(Number(typed) || 0) === value ? typed : value || ""}
      onChange={(next) => {
        setTyped(next);
        if ((Number(next) || 0) !== value) onChange(Number(next) || 0);
      }}
      {...props}
    />
  );
}

interface ChoiceProps extends Omit<NativeSelectProps, "value" | "onChange" | "data"> {
  /** Labels by value. */
  fixed?: Record<string, string>;
  /** Of saved things. A value that is not among them is still shown. */
  named?: readonly { name: string }[];
  value: string;
  onChange(value: string): void;
}

export function Choice({ fixed = {}, named = [], value, onChange, ...props }: ChoiceProps) {
  const labels = new Map([...Object.entries(fixed), ...named.map(({ name }) => [name, name] as const)]);
  if (!labels.has(value)) labels.set(value, value);
  return (
    <NativeSelect
      data={[...labels].map(([value, label]) => ({ value, label }))}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
      {...props}
    />
  );
}

export function Fieldset({
  title,
  readOnly,
  children,
}: {
  title: string;
  readOnly?: boolean;
  children: ReactNode;
}) {
  return (
    <fieldset className="program-part" disabled={readOnly}>
      <legend>{title}</legend>
      {children}
    </fieldset>
  );
}
