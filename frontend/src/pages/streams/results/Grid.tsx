import { Button } from "@mantine/core";
import { type CSSProperties, type ReactNode, useRef, useState } from "react";
import type { ColumnInfo } from "../../../api/types";
import { IconArrowUp } from "../../../components/icons";
import { RowList, type RowListHandle, type RowSlot, type View } from "../../../components/lists/RowList";
import { formatShortTime, formatTime, timeParts, type Zone, zoneLabel } from "../../../lib/time";
import { useZone } from "../../../lib/time/zone";
import { isNumeric } from "../ccl";
import type { ResultRow, RowSource } from "./rows";

const WIDEST_CHARACTERS = 80;

/** The row's own time, and then its cells. */
function textsOf({ time, cells }: ResultRow, columns: readonly ColumnInfo[], zone: Zone): (string | null)[] {
  const shown = (cell: string | null, index: number) =>
    cell !== null && columns[index]?.type === "timestamp" ? formatTime(cell, zone) : cell;
  return [
    `${formatShortTime(time, zone)}.${timeParts(time, zone).fraction.slice(0, 3)}`,
    ...cells.map(shown),
  ];
}

interface Props {
  columns: readonly ColumnInfo[];
  rows: RowSource;
  /** Whether new rows come in at the top, and are not changed in their places. */
  feed: boolean;
}

/** It holds still while it is scrolled, and after a row is picked. */
export function Grid({ columns, rows, feed }: Props) {
  const zone = useZone();
  const list = useRef<RowListHandle>(null);
  const [picked, setPicked] = useState<string>();
  const [scrolled, setScrolled] = useState(false);
  const titles = [`Time (${zoneLabel(zone)})`, ...columns.map(({ name }) => name)];
  const [widths, setWidths] = useState(titles.map(({ length }) => length));
  const held = scrolled || picked !== undefined;
  const alignment = ["dim", ...columns.map((column) => (isNumeric(column) ? "number" : ""))];

  // Columns only grow, so that a live grid does not shake.
  function onView({ first, last, scrolled }: View): void {
    setScrolled(scrolled);
    let widest = widths;
    for (let index = first; index <= last; index++) {
      const row = rows.at(index);
      const texts = row ? textsOf(row, columns, zone) : [];
      widest = widest.map((width, place) => Math.max(width, (texts[place] ?? "NULL").length));
    }
    if (widest.join() !== widths.join()) setWidths(widest);
  }

  function follow(): void {
    list.current?.scrollToTop();
    setPicked(undefined);
  }

  function onKey(key: string): boolean {
    if (key === "Home") follow();
    return key === "Home";
  }

  function renderRow(index: number, slot: RowSlot): ReactNode {
    const row = rows.at(index);
    if (!row) return null;
    return (
      <div key={index} {...slot} className="result-line" onPointerDown={() => setPicked(row.id)}>
        {textsOf(row, columns, zone).map((text, place) => (
          <span key={titles[place]} className={`clip ${alignment[place]}`} title={text ?? undefined}>
            {text ?? <i className="faint">NULL</i>}
          </span>
        ))}
      </div>
    );
  }

  const characters = widths.map((width) => Math.min(WIDEST_CHARACTERS, width) + 3);
  const layout = {
    "--columns": characters.map((width) => `${width}ch`).join(" "),
    minWidth: `${characters.reduce((sum, width) => sum + width, 3)}ch`,
  } as CSSProperties;

  return (
    <>
      <div className="result-scroll">
        <div className="pane result-grid mono" style={layout}>
          <div className="row-list-head result-line">
            {titles.map((title, place) => (
              <span key={title} className={`clip ${alignment[place]}`} title={columns[place - 1]?.type}>
                {title}
              </span>
            ))}
          </div>
          <RowList
            ref={list}
            label="Rows"
            role="listbox"
            count={rows.length}
            keyAt={(index) => rows.at(index)?.id}
            activeKey={picked}
            steady={held}
            renderRow={renderRow}
            onMove={(index) => setPicked(rows.at(index)?.id)}
            onKey={onKey}
            onView={onView}
          />
        </div>
      </div>
      {feed && scrolled && (
        <Button
          className="result-newest"
          size="compact-xs"
          radius="xl"
          leftSection={<IconArrowUp size={13} />}
          onClick={follow}
        >
          Back to the newest
        </Button>
      )}
    </>
  );
}
