import { Button, Textarea } from "@mantine/core";
import { useState } from "react";
import { TextField } from "../../components/forms/fields";
import { IconButton } from "../../components/IconButton";
import { IconPlus, IconTrash } from "../../components/icons";
import type { Values } from "./api";

type Pair = [string, string];

interface Props {
  /** What one pair is, such as "variable". */
  noun: string;
  labels?: Pair;
  value: Values;
  readOnly: boolean;
  /** Whether the value of this name may have several lines, or is hidden as it is typed. */
  entry?(name: string): "lines" | "secret" | undefined;
  onChange(value: Values): void;
}

/** Names with their values. A row counts once it has a name. */
export function KeyValueEditor({
  noun,
  labels = ["Name", "Value"],
  value,
  readOnly,
  entry,
  onChange,
}: Props) {
  const [held, hold] = useState({ of: JSON.stringify(value), pairs: Object.entries(value) });
  const pairs = held.of === JSON.stringify(value) ? held.pairs : Object.entries(value);
  function put(at: number, ...added: Pair[]): void {
    const next = [...pairs.slice(0, at), ...added, ...pairs.slice(at + 1)];
    const named = Object.fromEntries(next.filter(([name]) => name));
    hold({ of: JSON.stringify(named), pairs: next });
    onChange(named);
  }
  const box = (label: string, at: number) => ({
    "aria-label": `${label} of ${noun} ${at + 1}`,
    placeholder: label,
    classNames: { input: "mono" },
    readOnly,
  });
  return (
    <div className="program-pairs">
      {pairs.map(([name, text], at) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: names change as they are typed
        <div key={at}>
          <TextField
            {...box(labels[0], at)}
            value={name}
            error={
              name && pairs.slice(at + 1).some(([later]) => later === name) && "A later row replaces this"
            }
            onChange={(typed) => put(at, [typed, text])}
          />
          {entry?.(name) === "lines" || text.includes("\n") ? (
            <Textarea
              {...box(labels[1], at)}
              rows={3}
              spellCheck={false}
              value={text}
              onChange={(event) => put(at, [name, event.currentTarget.value])}
            />
          ) : (
            <TextField
              {...box(labels[1], at)}
              type={entry?.(name) === "secret" ? "password" : "text"}
              value={text}
              onChange={(typed) => put(at, [name, typed])}
            />
          )}
          {!readOnly && (
            <IconButton icon={IconTrash} label={`Remove ${noun} ${at + 1}`} onClick={() => put(at)} />
          )}
        </div>
      ))}
      {readOnly ? (
        !pairs.length && <span className="faint">None</span>
      ) : (
        <Button
          variant="subtle"
          size="compact-xs"
          leftSection={<IconPlus size={12} />}
          onClick={() => put(pairs.length, ["", ""])}
        >
          Add a {noun}
        </Button>
      )}
    </div>
  );
}
