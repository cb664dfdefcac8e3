import { Button, Textarea, TextInput } from "@mantine/core";
import type { ColumnInfo } from "../../api/types";
import { type Zone, zoneLabel } from "../../lib/time";

const HAS_EMPTY_VALUE = ["string", "xml", "blob"];

interface Props {
  column: ColumnInfo;
  zone: Zone;
  /** Null is NULL. */
  value: string | null;
  /** What the box held when the dialog opened. */
  initial: string | null;
  isKey: boolean;
  isFixed: boolean;
  isFirst: boolean;
  error?: string;
  onChange(value: string | null): void;
}

function hint({ type }: ColumnInfo, zone: Zone): string {
  const forms: Record<string, string> = { timestamp: zoneLabel(zone), interval: "µs", blob: "base64" };
  return forms[type] ? `${type}, ${forms[type]}` : type;
}

/** An emptied box is NULL, unless it began as empty text. Its button chooses the other. */
export function CellField({ column, zone, value, initial, isKey, isFixed, isFirst, error, onChange }: Props) {
  const Box = /[\r\n]/.test(initial ?? "") ? Textarea : TextInput;
  const mayChoose = !value && !isFixed && HAS_EMPTY_VALUE.includes(column.type);
  const isNull = value === null;
  return (
    <Box
      size="xs"
      autoFocus={isFirst}
      data-autofocus={isFirst || undefined}
      label={
        <>
          {column.name} <span className="faint">{hint(column, zone)}</span>
        </>
      }
      classNames={{ input: "mono" }}
      required={isKey && isNull}
      withAsterisk={isKey}
      readOnly={isFixed}
      variant={isFixed ? "filled" : "default"}
      value={value ?? ""}
      placeholder={isNull ? "NULL" : "empty text"}
      error={error}
      rightSectionWidth={mayChoose ? 110 : undefined}
      rightSection={
        mayChoose && (
          <Button size="compact-xs" variant="subtle" onClick={() => onChange(isNull ? "" : null)}>
            {isNull ? "Use empty text" : "Use NULL"}
          </Button>
        )
      }
      onChange={({ currentTarget }) => onChange(currentTarget.value || (initial === "" ? "" : null))}
    />
  );
}
