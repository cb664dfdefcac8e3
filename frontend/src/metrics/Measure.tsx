import type { MeasurementInfo } from "../api/types";
import { NOTHING } from "../components/lists/StatusTable";
import { Time } from "../components/Time";
import { formatMeasure } from "./units";
import "./Measure.css";

const SERVER_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}\+00:00$/;

function isNumber(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

/** A dimension's or an attribute's value, with every digit. */
export function PlainValue({ value }: { value: unknown }) {
  if (value == null) return <i className="faint">NULL</i>;
  if (value === "") return <i className="faint">empty</i>;
  const text = String(value);
  return <span title={text}>{SERVER_TIME.test(text) && Date.parse(text) ? <Time iso={text} /> : text}</span>;
}

function Parts({ parts }: { parts: [string, unknown][] }) {
  const text = parts
    .map(([name, value]) => `${name}: ${isNumber(value) ? formatMeasure(value) : value}`)
    .join("\n");
  const sizes = parts.map(([, value]) => (isNumber(value) ? Number(value) : -1));
  if (sizes.some((size) => size < 0)) return <span title={text}>{text.replaceAll("\n", ", ")}</span>;
  const most = Math.max(...sizes) || 1;
  return (
    <span className="measure-parts" role="img" aria-label={text} title={text}>
      {parts.map(([name], index) => (
        <i key={name} style={{ height: `${(100 * (sizes[index] ?? 0)) / most}%` }} />
      ))}
    </span>
  );
}

/** A measurement's value, rounded, with the exact one under the pointer. Several values become bars. */
export function Measure({ value, of }: { value: unknown; of: MeasurementInfo }) {
  if (value == null) return NOTHING;
  if (isNumber(value))
    return <span title={`${value} ${of.unit}`.trim()}>{formatMeasure(value, of.unit)}</span>;
  return typeof value === "object" ? <Parts parts={Object.entries(value)} /> : <PlainValue value={value} />;
}
