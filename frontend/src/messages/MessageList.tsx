import { Button, CloseButton } from "@mantine/core";
import { type CSSProperties, type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import { IconArrowUp } from "../components/icons";
import { RowList, type RowListHandle, type RowSlot, type View } from "../components/RowList";
import { counted } from "../lib/format";
import { useStore } from "../lib/store";
import { timeParts, wallClock, zoneLabel } from "../lib/time";
import { useZone } from "../lib/zone";
import type { MessageFeed } from "./feed";
import { GapLine, MarkLine, MessageLine } from "./lines";
import { type Gap, PAGE_ROWS, type Timeline } from "./timeline";
import "./MessageList.css";

// Rows this close to the view are loaded before they are reached.
const LOOK_AHEAD_ROWS = 20;
// While the list follows, a gap is filled only once it has stayed in view for this long.
const SETTLE_MS = 400;

interface Props {
  id?: string;
  feed: MessageFeed;
  columns: readonly string[];
  selected: string;
  paused: boolean;
  onSelect(id: string): void;
  onResume(): void;
  onRemoveColumn(column: string): void;
  /** Shown when the whole log has been searched and nothing matched. */
  empty: ReactNode;
}

/** Gaps fill from their top. One that is above the reader is left alone unless a page closes it. */
function gapToFill(timeline: Timeline, { first, last, anchor }: View): Gap | null {
  const inView = Array.from(
    { length: Math.max(0, last - first + 1) + LOOK_AHEAD_ROWS },
    (_, step) => first + step,
  );
  const above = Array.from({ length: LOOK_AHEAD_ROWS }, (_, step) => first - 1 - step);
  for (const index of [...inView, ...above]) {
    const entry = timeline.at(index);
    if (entry?.kind !== "gap") continue;
    const isOnlyWayUp = index === 0 && first === 0 && timeline.atNewest;
    if (index > anchor || (entry.count ?? 0) <= PAGE_ROWS || isOnlyWayUp) return entry;
  }
  return null;
}

function useGapFilling(feed: MessageFeed, held: boolean): (view: View) => void {
  const settling = useRef<{ key: string; since: number; timer: number }>(null);
  useEffect(() => () => clearTimeout(settling.current?.timer), []);
  return (view) => {
    if (!feed.timeline) return;
    const gap = gapToFill(feed.timeline, view);
    if (gap?.key !== settling.current?.key) {
      clearTimeout(settling.current?.timer);
      settling.current = gap && {
        key: gap.key,
        since: performance.now(),
        timer: window.setTimeout(() => feed.fill(gap), SETTLE_MS),
      };
    }
    const settled = performance.now() - (settling.current?.since ?? 0) >= SETTLE_MS;
    if (gap && (held || settled || !gap.stop)) feed.fill(gap);
    if (!gap && view.first < LOOK_AHEAD_ROWS && !feed.timeline.atNewest) feed.unshelve();
  };
}

/** Follows a feed, newest first. It holds still while it is paused or scrolled, and after a row is picked. */
export function MessageList({ id, feed, columns, selected, paused, empty, ...actions }: Props) {
  useStore(feed.version);
  const zone = useZone();
  const list = useRef<RowListHandle>(null);
  const [scrolled, setScrolled] = useState(false);
  const [picked, setPicked] = useState(false);
  const [dated, setDated] = useState(false);
  const { timeline } = feed;
  const held = paused || scrolled || (picked && selected !== "") || timeline?.atNewest === false;
  const fillGaps = useGapFilling(feed, held);

  useLayoutEffect(() => feed.hold(held), [feed, held]);

  function follow(): void {
    list.current?.scrollToTop();
    setPicked(false);
    feed.rewind();
  }

  const [shown, setShown] = useState({ feed, paused });
  if (shown.feed !== feed || shown.paused !== paused) {
    setShown({ feed, paused });
    if (shown.feed !== feed || !paused) setPicked(false);
  }
  useLayoutEffect(() => {
    if (paused) return;
    list.current?.scrollToTop();
    feed.rewind();
  }, [feed, paused]);

  function pick(messageId: string): void {
    setPicked(true);
    actions.onSelect(messageId);
  }

  function messageAt(index: number) {
    const entry = timeline?.at(index);
    return entry?.kind === "message" ? entry.row : undefined;
  }

  function onView(view: View): void {
    const today = wallClock(Date.now(), zone).date;
    const edges = [view.anchor, view.last - 1, view.last].map(messageAt);
    setDated(edges.some((row) => row && timeParts(row.time, zone).date !== today));
    setScrolled(view.scrolled);
    fillGaps(view);
  }

  function onKey(key: string): boolean {
    if (key === "Home") follow();
    return key === "Home";
  }

  // Keyed by place, not by message: in a fast feed, rows then change their text and are not built anew.
  function renderRow(index: number, slot: RowSlot): ReactNode {
    const entry = timeline?.at(index);
    if (entry?.kind === "gap") return <GapLine key={index} slot={slot} gap={entry} feed={feed} zone={zone} />;
    if (entry?.kind === "mark") return <MarkLine key={index} slot={slot} mark={entry.mark} zone={zone} />;
    return (
      entry && <MessageLine key={index} slot={slot} row={entry.row} zone={zone} dated={dated} onPick={pick} />
    );
  }

  const layout = {
    "--time-width": dated ? "26ch" : "15ch",
    "--cell-columns": "minmax(0, 1.3fr) ".repeat(columns.length) || " ",
  } as CSSProperties;

  return (
    <div className="message-list" style={layout}>
      <div className="row-list-head message-grid">
        <span>Time ({zoneLabel(zone)})</span>
        <span>Subject</span>
        {columns.map((column) => (
          <span key={column} className="message-column">
            <span className="clip" title={column}>
              {column}
            </span>
            <CloseButton
              size="xs"
              aria-label={`Remove column ${column}`}
              onClick={() => actions.onRemoveColumn(column)}
            />
          </span>
        ))}
        <span>Payload</span>
        <span className="number">Size</span>
      </div>
      <RowList
        ref={list}
        id={id}
        label="Messages"
        role="listbox"
        count={feed.problem ? 0 : (timeline?.length ?? 0)}
        keyAt={(index) => messageAt(index)?.id}
        activeKey={selected}
        steady={held}
        renderRow={renderRow}
        onMove={(index) => pick(messageAt(index)?.id ?? "")}
        onKey={onKey}
        onView={onView}
      />
      {(timeline?.length === 0 || feed.problem) && <div className="message-list-empty">{empty}</div>}
      {held && feed.newer > 0 && (
        <Button
          className="message-list-newer"
          size="compact-xs"
          radius="xl"
          leftSection={<IconArrowUp size={13} />}
          onClick={paused ? actions.onResume : follow}
        >
          {counted(feed.newer, "newer message")}
        </Button>
      )}
    </div>
  );
}
