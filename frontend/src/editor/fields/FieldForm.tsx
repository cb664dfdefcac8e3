import { Button, Group, NativeSelect, Textarea, TextInput } from "@mantine/core";
import { readText } from "../../api/files";
import { TextFileButton } from "../../components/forms/encoding";
import { notifyFailure } from "../../lib/notifications";
import { useDraftValue } from "../cells";
import { type FieldRow, isBranch, type PayloadView } from "../drafts";
import type { EditorModel } from "../model";

const HEX_TYPES = ["OPAQUE", "ENCRYPTED", "USER"];
const LARGEST_FILE_BYTES = 8 * 1024 * 1024;

async function textOf(file: File, encoding: string, { type, value }: FieldRow): Promise<string> {
  if (file.size > LARGEST_FILE_BYTES) throw new Error("It is larger than 8 MiB, the most that is edited.");
  if (type === "XML") return (await readText(file, encoding)).text;
  const pairs = Array.from(new Uint8Array(await file.arrayBuffer()), (byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  return (type === "USER" ? `${value.split(":")[0]}: ` : "") + pairs.join(" ");
}

interface Props {
  model: EditorModel;
  view: PayloadView;
  field: FieldRow;
  readOnly: boolean;
}

/** One field's name, id, type and value. They go in on Enter, or when the form is left. */
export function FieldForm({ model, view, field, readOnly }: Props) {
  const [typed, setTyped] = useDraftValue(field, () => model.withdraw(field.path));
  const { type, value } = typed;
  const kindOf = (name: string) => view.types.find((each) => each.name === name);
  const isChanged = (["name", "id", "type", "value"] as const).some((part) => typed[part] !== field[part]);
  const commit = ({ path, ...draft }: FieldRow) => model.edit({ action: "set", path, field: draft });
  function put(changed: FieldRow): void {
    setTyped(changed);
    commit(changed);
  }
  function retype(type: string): void {
    const keepsValue = !isBranch(typed) && value !== "" && type !== "BOOL" && type !== "NULL";
    setTyped({ ...typed, type, value: keepsValue ? value : (kindOf(type)?.initial ?? "") });
  }
  const box = {
    label: "Value",
    description: `Expected: ${kindOf(type)?.expected ?? type}`,
    inputWrapperOrder: ["label", "input", "description"] as ("label" | "input" | "description")[],
    classNames: { input: "mono" },
    value,
    onChange: (event: { currentTarget: { value: string } }) =>
      setTyped({ ...typed, value: event.currentTarget.value }),
  };
  const isLong = ["STRING", "XML", ...HEX_TYPES].includes(type) || type.endsWith("ARRAY");
  return (
    <fieldset
      className="editor-form"
      aria-label="Field"
      onBlur={(event) => isChanged && !event.currentTarget.contains(event.relatedTarget) && commit(typed)}
      onKeyDown={(event) => {
        if (event.key === "Escape") setTyped(field);
        if (event.key !== "Enter" || event.shiftKey || event.target instanceof HTMLButtonElement) return;
        event.preventDefault();
        if (isChanged) commit(typed);
      }}
    >
      <Group gap="xs" grow>
        <TextInput
          label="Name"
          readOnly={readOnly}
          disabled={field.name === null && !(view.format.endsWith("rendezvous") && type !== "MSG")}
          value={typed.name ?? ""}
          onChange={(event) => setTyped({ ...typed, name: event.currentTarget.value })}
        />
        {view.format.endsWith("rendezvous") && (
          <TextInput
            label="Id"
            placeholder="none"
            inputMode="numeric"
            maxLength={5}
            readOnly={readOnly}
            value={typed.id || ""}
            onChange={(event) =>
              setTyped({ ...typed, id: Number(event.currentTarget.value.replace(/\D/g, "")) })
            }
          />
        )}
        <NativeSelect
          label="Type"
          disabled={readOnly}
          data={[...new Set([...view.types.map(({ name }) => name), field.type])]}
          value={type}
          onChange={(event) => retype(event.currentTarget.value)}
        />
      </Group>
      {isBranch(typed) ? null : type === "BOOL" ? (
        <NativeSelect {...box} disabled={readOnly} data={["true", "false"]} />
      ) : isLong ? (
        <Textarea
          {...box}
          description={`${box.description}. Shift+Enter starts a new line.`}
          readOnly={readOnly}
          spellCheck={false}
          rows={type === "STRING" ? 3 : 6}
          resize="vertical"
        />
      ) : (
        <TextInput {...box} readOnly={readOnly} spellCheck={false} />
      )}
      {!readOnly && (
        <Group gap="xs">
          <Button variant="default" onClick={() => isChanged && commit(typed)}>
            Apply
          </Button>
          {type === "DATETIME" && (
            <>
              <Button variant="default" onClick={() => put({ ...typed, value: new Date().toISOString() })}>
                Now
              </Button>
              <TextInput
                type="datetime-local"
                step={1}
                aria-label="Pick a time in UTC"
                leftSection="UTC"
                leftSectionWidth={40}
                value={/^[\d-]{10}T[\d:]{8}(?=[.\d]*(Z|\+00:00)$)/.exec(value)?.[0] ?? ""}
                onChange={({ currentTarget: { value } }) =>
                  value && setTyped({ ...typed, value: `${value.padEnd(19, ":00")}Z` })
                }
              />
            </>
          )}
          {[...HEX_TYPES, "XML"].includes(type) && (
            <TextFileButton
              key={value}
              label="File for the field"
              isBinary={type !== "XML"}
              onFile={(file, encoding) =>
                textOf(file, encoding, typed).then(
                  (value) => put({ ...typed, value }),
                  (error) => notifyFailure(`${file.name} was not read`, error),
                )
              }
            >
              {(button) => (
                <Button variant="default" {...button}>
                  Load from a file
                </Button>
              )}
            </TextFileButton>
          )}
        </Group>
      )}
    </fieldset>
  );
}
