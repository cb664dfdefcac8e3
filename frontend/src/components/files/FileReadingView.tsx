/** How the server reads a file, with a box to correct each part of that. */

import { Autocomplete, NativeSelect, SimpleGrid, TextInput } from "@mantine/core";
import type { FileReading } from "../../api/types";
import { counted } from "../../lib/format";
import { EncodingField } from "../forms/encoding";
import "./FileReadingView.css";
import type { FileReadingState } from "./useFileReading";

const OPTIONS = {
  separator: { comma: "Comma", semicolon: "Semicolon", tab: "Tab", bar: "Bar" },
  spaces: { keep: "Keep", trim: "Trim" },
  date_order: { dmy: "Day first (dmy)", mdy: "Month first (mdy)" },
  decimal_mark: { point: "Point: 1,234.5", comma: "Comma: 1.234,5" },
  time_unit: {
    s: "Seconds",
    ms: "Milliseconds",
    us: "Microseconds",
    ns: "Nanoseconds",
    days: "Spreadsheet dates",
  },
};
const ZONES = [
  ...new Set([
    "UTC",
    Intl.DateTimeFormat().resolvedOptions().timeZone,
    ...Intl.supportedValuesOf("timeZone"),
  ]),
];
const MOST_COLUMNS = 100;

interface Props {
  state: FileReadingState;
  /** What a row of the file becomes. */
  noun: string;
  /** Cells become numbers and dates. */
  isTyped?: boolean;
}

function Option({
  state,
  name,
  label,
}: {
  state: FileReadingState;
  name: keyof typeof OPTIONS;
  label: string;
}) {
  const labels: Record<string, string> = OPTIONS[name];
  const shown = name === "time_unit" || state.choices[name] ? undefined : labels[state.reading?.[name] ?? ""];
  return (
    <NativeSelect
      label={label}
      data={[
        { value: "", label: shown ? `${shown} (found)` : "As the file shows" },
        ...Object.entries(labels).map(([value, label]) => ({ value, label })),
      ]}
      value={state.choices[name]}
      onChange={(event) => state.change({ [name]: event.currentTarget.value })}
    />
  );
}

function Columns({ state: { choices, change }, reading }: { state: FileReadingState; reading: FileReading }) {
  const { columns = [], known_names = [] } = reading;
  function choose(column: string, name: string): void {
    const others = Object.entries(choices.columns).filter(([, taken]) => !name || taken !== name);
    change({ columns: { ...Object.fromEntries(others), [column]: name } });
  }
  return (
    <SimpleGrid cols={4} spacing="xs" verticalSpacing={4} mah={170} style={{ overflowY: "auto" }}>
      {columns.slice(0, MOST_COLUMNS).map(({ name, read_as }) => (
        <NativeSelect
          key={name}
          label={`Column ${name}`}
          data={[
            { value: "", label: "Left out" },
            ...[...new Set([...known_names, read_as])]
              .filter(Boolean)
              .map((value) => ({ value, label: `→ ${value}` })),
            ...(reading.takes_any_name && ![...known_names, read_as].includes(name)
              ? [{ value: name, label: `→ ${name}` }]
              : []),
          ]}
          value={choices.columns[name] ?? read_as}
          onChange={(event) => choose(name, event.currentTarget.value)}
        />
      ))}
    </SimpleGrid>
  );
}

function FirstLines({ reading: { first_lines = [], header_line } }: { reading: FileReading }) {
  return (
    <div className="file-reading-part file-reading-lines">
      <table aria-label="The file's first lines">
        <tbody>
          {[...first_lines.entries()].map(([at, line]) => (
            <tr key={at} aria-current={at + 1 === header_line}>
              <td className="dim">{at + 1}</td>
              <td>{line}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function FirstRows({
  reading: { headings = [], first_rows = [], rows = 0 },
  noun,
}: {
  reading: FileReading;
  noun: string;
}) {
  return (
    <div>
      <strong>{counted(rows, noun)}</strong>
      {rows > first_rows.length && <span className="dim">, of which the first are</span>}
      <div className="file-reading-part">
        <table aria-label="As they would be stored">
          <thead>
            <tr>
              {headings.map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[...first_rows.entries()].map(([at, row]) => (
              <tr key={at}>
                {row.map((cell, index) => (
                  <td key={headings[index]}>
                    <span className={cell === null ? "dim" : "file-reading-cell"}>{cell ?? "NULL"}</span>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </div>
  );
}

export function FileReadingView({ state, noun, isTyped }: Props) {
  const { reading, choices, change } = state;
  const isCsv = Boolean(reading?.separator || choices.separator || choices.header_line);
  return (
    <>
      <EncodingField choice={state.encoding} />
      {state.isPending && <span className="dim">Reading the file…</span>}
      {reading?.separator && <FirstLines reading={reading} />}
      {isCsv && (
        <SimpleGrid cols={4} spacing="xs">
          <Option state={state} name="separator" label="Separator" />
          <TextInput
            label="Header line"
            inputMode="numeric"
            placeholder={reading?.header_line ? `${reading.header_line} (found)` : "As the file shows"}
            value={choices.header_line}
            onChange={(event) => change({ header_line: event.currentTarget.value.replace(/\D/g, "") })}
          />
          <Option state={state} name="spaces" label="Spaces around cells" />
        </SimpleGrid>
      )}
      {isTyped && reading && (
        <SimpleGrid cols={4} spacing="xs">
          <Option state={state} name="date_order" label="Date order" />
          <Option state={state} name="decimal_mark" label="Decimal mark" />
          <Option state={state} name="time_unit" label="Times as numbers" />
          <Autocomplete
            label="Time zone"
            placeholder="For times without one"
            data={ZONES}
            limit={30}
            value={choices.time_zone}
            onChange={(time_zone) => change({ time_zone })}
          />
        </SimpleGrid>
      )}
      {reading?.columns?.length ? <Columns state={state} reading={reading} /> : null}
      {reading && state.isSound && <FirstRows reading={reading} noun={noun} />}
      {reading?.notes?.length ? (
        <div className="warn">
          {reading.notes.map((note) => (
            <div key={note}>{note}</div>
          ))}
        </div>
      ) : null}
    </>
  );
}
