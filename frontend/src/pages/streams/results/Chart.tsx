import { useElementSize } from "@mantine/hooks";
import uPlot from "uplot";
import { MAX_LINES, TimeChart } from "../../../components/charts/TimeChart";
import { formatCount } from "../../../lib/format";
import { byKey, keyOf, type ResultRow } from "./rows";

const LEGEND_HEIGHT = 64;

interface Line {
  name: string;
  rows: ResultRow[];
}

function linesOf(newestFirst: readonly ResultRow[], keyIndexes: readonly number[]): Line[] {
  const lines = new Map<string, Line>();
  for (const row of newestFirst.toReversed()) {
    const key = keyOf(row, keyIndexes);
    const line = lines.get(key) ?? {
      name: keyIndexes.map((index) => row.cells[index] ?? "NULL").join(", "),
      rows: [],
    };
    line.rows.push(row);
    lines.set(key, line);
  }
  return byKey(lines).map(([, line]) => line);
}

/** Of several values in one millisecond, the last is drawn. A NULL leaves a gap. */
function pointsOf({ rows }: Line, valueIndex: number): uPlot.AlignedData {
  const values = new Map<number, number | null>();
  for (const { time, cells } of rows) {
    const value = Number(cells[valueIndex] ?? Number.NaN);
    values.set(Date.parse(time) / 1000, Number.isFinite(value) ? value : null);
  }
  const points = [...values].sort(([a], [b]) => a - b);
  return [points.map(([seconds]) => seconds), points.map(([, value]) => value)];
}

interface Props {
  label: string;
  /** Newest first. */
  rows: readonly ResultRow[];
  valueIndex: number;
  keyIndexes: readonly number[];
}

/** One column over time, with a line for each key. */
export function Chart({ label, rows, valueIndex, keyIndexes }: Props) {
  const { ref, height } = useElementSize();
  const lines = linesOf(rows, keyIndexes);
  const drawn = lines.slice(0, MAX_LINES);
  return (
    <>
      {lines.length > drawn.length && (
        <div className="banner" data-tone="warn">
          Only the first {MAX_LINES} of {formatCount(lines.length)} keys are drawn. A query's WHERE can choose
          others.
        </div>
      )}
      <div ref={ref} className="result-chart">
        <TimeChart
          label={label}
          lines={drawn.map(({ name }) => name || label)}
          points={uPlot.join(drawn.map((line) => pointsOf(line, valueIndex)))}
          height={Math.max(120, height - LEGEND_HEIGHT)}
        />
      </div>
    </>
  );
}
