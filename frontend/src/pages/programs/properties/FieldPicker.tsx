import type { PreviewField, Values } from "../api";

const INDENT_PIXELS = 14;

interface Props {
  label: string;
  subject: string;
  message: { headers: readonly PreviewField[]; fields: readonly PreviewField[] } | undefined;
  picked: string;
  /** What each path is mapped from, shown in place of its value. */
  mapped?: Values;
  onPick(path: string): void;
}

/** A message's subject, its headers, the whole of it, and each of its fields, to pick one from. */
export function FieldPicker({ label, subject, message, picked, mapped = {}, onPick }: Props) {
  // Of a repeated header, the first.
  const headers = (message?.headers ?? []).filter(
    ({ path }, at, all) => all.findIndex((each) => each.path === path) === at,
  );
  const fields = message?.fields ?? [];
  const known = new Set(["$subject", "*", ...[...headers, ...fields].map(({ path }) => path)]);
  const rows = [
    { path: "$subject", name: "$subject", depth: 0, type: "", value: subject },
    ...headers,
    { path: "*", name: "* (all of it)", depth: 0, type: "", value: "" },
    ...fields,
    ...Object.keys(mapped)
      .filter((path) => !known.has(path))
      .map((path) => ({ path, name: path, depth: 0, type: "new", value: "" })),
  ];
  return (
    <fieldset className="program-fields" aria-label={label}>
      {rows.map(({ path, name, depth, type, value }) => (
        <button
          key={path}
          type="button"
          className="mono"
          aria-pressed={path === picked}
          title={path}
          onClick={() => onPick(path)}
        >
          <span className="clip" style={{ paddingLeft: depth * INDENT_PIXELS }}>
            {name}
          </span>
          <span className="clip faint">{type}</span>
          {Object.hasOwn(mapped, path) ? (
            <span className="clip program-subject">← {mapped[path]}</span>
          ) : (
            <span className="clip dim">{value}</span>
          )}
        </button>
      ))}
    </fieldset>
  );
}
