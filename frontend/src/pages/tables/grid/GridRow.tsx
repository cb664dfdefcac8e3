// biome-ignore-all lint/a11y/useSemanticElements: a <table> cannot scroll to scale
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid has the focus, and names its active row

import { useLayoutEffect, useRef } from "react";
import type { ColumnInfo } from "../../../api/types";
import { formatTime, type Zone } from "../../../lib/time";
import { isNumeric } from "../../streams/ccl";

const FLASH_MS = 900;
// Later than this, a row comes into view because of scrolling.
const ARRIVAL_MS = 200;

type Text = string | null;

export function shownText(cell: Text, { type }: ColumnInfo, zone: Zone): Text {
  return cell !== null && type === "timestamp" ? formatTime(cell, zone) : cell;
}

function flash(element: HTMLElement | null, tone: "good" | "bad" | "accent"): void {
  const from = `color-mix(in srgb, var(--${tone}) 22%, transparent)`;
  element?.animate({ backgroundColor: [from, "transparent"] }, { duration: FLASH_MS, easing: "ease-out" });
}

function Cell({ cell, column, zone }: { cell: Text; column: ColumnInfo; zone: Zone }) {
  const element = useRef<HTMLDivElement>(null);
  const before = useRef(cell);
  const numeric = isNumeric(column);
  useLayoutEffect(() => {
    if (before.current === cell) return;
    const rise = numeric ? Number(cell ?? Number.NaN) - Number(before.current ?? Number.NaN) : 0;
    flash(element.current, rise > 0 ? "good" : rise < 0 ? "bad" : "accent");
    before.current = cell;
  }, [cell, numeric]);
  const text = shownText(cell, column, zone);
  return (
    <div role="gridcell" ref={element} className={numeric ? "clip number" : "clip"} title={text ?? undefined}>
      {text ?? <i className="faint">NULL</i>}
    </div>
  );
}

interface Props {
  id: string;
  index: number;
  cells: readonly Text[];
  columns: readonly ColumnInfo[];
  zone: Zone;
  picked: boolean;
  /** When it was inserted, if that was with the latest frame. */
  arrivedMs: number | undefined;
  onPick(): void;
  onOpen(): void;
}

/** A cell flashes when its value changes while it is in view, and the whole row when it is new. */
export function GridRow({ id, index, cells, columns, zone, picked, arrivedMs, onPick, onOpen }: Props) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (arrivedMs && Date.now() - arrivedMs < ARRIVAL_MS) flash(element.current, "accent");
  }, [arrivedMs]);
  return (
    <div
      role="row"
      ref={element}
      id={id}
      aria-rowindex={index + 2}
      aria-selected={picked}
      onPointerDown={onPick}
      onDoubleClick={onOpen}
    >
      {columns.map((column, place) => (
        <Cell key={column.name} cell={cells[place] ?? null} column={column} zone={zone} />
      ))}
    </div>
  );
}
