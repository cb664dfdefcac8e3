// biome-ignore-all lint/a11y/useSemanticElements: a <table> cannot scroll to scale
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid has the focus, and names its active row

import { useElementSize } from "@mantine/hooks";
import { type CSSProperties, type KeyboardEvent, type ReactNode, useEffect, useId, useState } from "react";
import type { ColumnInfo, GridFrame } from "../../../api/types";
import { IconArrowDown, IconArrowUp } from "../../../components/icons";
import { type Zone, zoneLabel } from "../../../lib/time";
import { useZone } from "../../../lib/time/zone";
import { isNumeric } from "../../streams/ccl";
import type { Order } from "../view";
import { GridRow, shownText } from "./GridRow";
import { ROW_HEIGHT, scale } from "./scrollScale";
import type { LiveRows } from "./useLiveRows";
import "./grid.css";

const HEAD_HEIGHT = 26;
const WIDEST_CHARACTERS = 60;

type Sorting = Pick<Order, "sort" | "descending">;

function titleOf({ name, type }: ColumnInfo, zone: Zone): string {
  return type === "timestamp" ? `${name} (${zoneLabel(zone)})` : name;
}

/** In characters. Columns only grow, so that a live grid does not shake. */
function useWidths({ columns, rows }: GridFrame, zone: Zone): number[] {
  const [kept, setKept] = useState<number[]>([]);
  const widths = columns.map((column, place) => {
    const lengths = rows.map(({ cells }) => (shownText(cells[place] ?? null, column, zone) ?? "NULL").length);
    return Math.min(
      WIDEST_CHARACTERS,
      Math.max(kept[place] ?? 8, titleOf(column, zone).length + 2, ...lengths),
    );
  });
  if (widths.join() !== kept.join()) setKept(widths);
  return widths.map((width) => width + 4);
}

function Head({ frame, order, onSort }: Pick<Props, "frame" | "order" | "onSort">) {
  const zone = useZone();
  const Arrow = order.descending ? IconArrowDown : IconArrowUp;
  return (
    <div role="row" className="table-grid-head">
      {frame.columns.map((column) => {
        const { name, type } = column;
        const sorted = name === (order.sort || frame.key[0]);
        const direction = order.descending ? "descending" : "ascending";
        return (
          <div
            key={name}
            role="columnheader"
            aria-sort={sorted ? direction : undefined}
            data-numeric={isNumeric(column)}
          >
            <button
              type="button"
              title={`${name}: ${type}${frame.key.includes(name) ? ", key" : ""}`}
              data-key={frame.key.includes(name)}
              onClick={() => onSort({ sort: name, descending: sorted && !order.descending })}
            >
              <span className="clip">{titleOf(column, zone)}</span>
              {sorted && <Arrow size={12} aria-hidden />}
            </button>
          </div>
        );
      })}
    </div>
  );
}

interface Props {
  live: LiveRows;
  frame: GridFrame;
  order: Order;
  picked: string;
  empty: ReactNode;
  onSort(sorting: Sorting): void;
  onPick(id: string): void;
  onEdit?(id: string): void;
  onDelete?(id: string): void;
}

/** Only the rows in view are in the page. They stick to the top of an empty element that does the scrolling. */
export function Grid({ live, frame, order, picked, empty, onSort, onPick, onEdit, onDelete }: Props) {
  const zone = useZone();
  const rowId = useId();
  const { ref: scroller, height: outerHeight } = useElementSize<HTMLDivElement>();
  const [scrollTop, setScrollTop] = useState(0);
  // The row that a key has moved to, until its window has come.
  const [aim, setAim] = useState<number | null>(null);
  const widths = useWidths(frame, zone);

  const height = Math.max(ROW_HEIGHT, outerHeight - HEAD_HEIGHT);
  const fit = height / ROW_HEIGHT;
  const { length, placeAt, scrollTopOf } = scale(frame.matched, height);
  const place = placeAt(scrollTop);
  const shownPlace = Math.max(frame.offset, Math.min(place, frame.offset + frame.rows.length - fit));
  const [offset, first, count] = [Math.floor(place), Math.floor(shownPlace), Math.ceil(fit) + 1];
  const rows = frame.rows.slice(first - frame.offset, first - frame.offset + count);
  const aimed = aim === null ? undefined : frame.rows[aim - frame.offset]?.id;
  const { onRange } = live;

  useEffect(() => onRange({ offset, count }), [onRange, offset, count]);

  useEffect(() => {
    if (aimed === undefined) return;
    setAim(null);
    onPick(aimed);
  }, [aimed, onPick]);

  // biome-ignore lint/correctness/useExhaustiveDependencies: a new order starts at its top
  useEffect(() => {
    scroller.current?.scrollTo({ top: 0 });
    setAim(null);
  }, [order.sort, order.descending, order.where]);

  function move(step: number): void {
    const at = rows.findIndex(({ id }) => id === picked);
    const from = aim ?? (at < 0 ? Math.ceil(place) - Math.sign(step) : first + at);
    const target = Math.max(0, Math.min(frame.matched - 1, from + step));
    setAim(target);
    scroller.current?.scrollTo({ top: scrollTopOf(Math.min(Math.max(place, target + 1 - fit), target)) });
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.target !== event.currentTarget || event.altKey || event.ctrlKey || event.metaKey) return;
    const actions: Record<string, () => void> = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      PageDown: () => move(Math.floor(fit)),
      PageUp: () => move(-Math.floor(fit)),
      End: () => move(frame.matched),
      Home: () => move(-frame.matched),
      Escape: () => onPick(""),
      Enter: () => picked && onEdit?.(picked),
      Delete: () => picked && onDelete?.(picked),
    };
    if (event.key in actions) event.preventDefault();
    actions[event.key]?.();
  }

  const pickedAt = rows.findIndex(({ id }) => id === picked);
  const widget = {
    role: "grid",
    tabIndex: 0,
    "aria-label": `Rows of ${order.table}`,
    "aria-rowcount": frame.matched + 1,
    "aria-busy": live.waiting,
    "aria-activedescendant": pickedAt < 0 ? undefined : `${rowId}${first + pickedAt}`,
    onKeyDown,
  };
  const layout = {
    "--columns": widths.map((width) => `${width}ch`).join(" "),
    minWidth: `${widths.reduce((sum, width) => sum + width, 0)}ch`,
    height: HEAD_HEIGHT + length,
  } as CSSProperties;

  return (
    <div className="table-grid-frame">
      <div
        ref={scroller}
        className="table-grid mono"
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
        {...widget}
      >
        <div style={layout}>
          <div className="table-grid-view" style={{ height: Math.min(outerHeight, HEAD_HEIGHT + length) }}>
            <Head frame={frame} order={order} onSort={onSort} />
            <div
              className="table-grid-rows"
              style={{ translate: `0 ${Math.round((first - shownPlace) * ROW_HEIGHT)}px` }}
            >
              {rows.map(({ id, cells }, at) => (
                <GridRow
                  key={id}
                  id={`${rowId}${first + at}`}
                  index={first + at}
                  cells={cells}
                  columns={frame.columns}
                  zone={zone}
                  picked={id === picked}
                  arrivedMs={live.arrivals?.ids.has(id) ? live.arrivals.atMs : undefined}
                  onPick={() => onPick(id)}
                  onOpen={() => onEdit?.(id)}
                />
              ))}
            </div>
          </div>
        </div>
      </div>
      {frame.matched === 0 && <div className="pane table-grid-empty">{empty}</div>}
    </div>
  );
}
