import { type KeyboardEvent, type PointerEvent, type RefObject, useRef, useState } from "react";
import { type Box, COLUMNS, type Gesture, placed, shifted } from "./layout";

const ARROWS: Record<string, [columns: number, rows: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The pointer's place in the grid, in cells. It holds while the grid scrolls. */
function cellOf(grid: HTMLElement, { clientX, clientY }: PointerEvent): [number, number] {
  const { left, top, width } = grid.getBoundingClientRect();
  const style = getComputedStyle(grid);
  const gap = Number.parseFloat(style.rowGap);
  return [
    ((clientX - left) * COLUMNS) / (width + gap),
    (clientY - top) / (Number.parseFloat(style.gridAutoRows) + gap),
  ];
}

/** Gives the event handlers for a panel's handles. */
export function useDragAndResize<T extends Box>(
  grid: RefObject<HTMLElement | null>,
  boxes: readonly T[],
  onChange: (boxes: T[]) => void,
) {
  const [drag, setDrag] = useState<{ index: number; box: Box; from: [number, number] } | null>(null);
  const [spoken, setSpoken] = useState("");
  // Steps of one panel all start from the same layout, so what it pushed aside comes back.
  const run = useRef<{ index: number; before: readonly T[]; after: string }>(null);

  function place(index: number, box: Box): void {
    const now = JSON.stringify(boxes);
    const before = run.current?.index === index && run.current.after === now ? run.current.before : boxes;
    const result = placed(before, index, box);
    run.current = { index, before, after: JSON.stringify(result) };
    if (run.current.after === now) return;
    onChange(result);
    setSpoken(`Column ${box.x + 1}, row ${box.y + 1}, ${box.width} wide, ${box.height} high`);
  }

  function handle(index: number, box: Box, gesture: Gesture) {
    return {
      onPointerDown(event: PointerEvent) {
        if (event.button !== 0 || !grid.current) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        setDrag({ index, box, from: cellOf(grid.current, event) });
      },
      onPointerMove(event: PointerEvent) {
        if (drag?.index !== index || !grid.current) return;
        const [column, row] = cellOf(grid.current, event);
        place(
          index,
          shifted(drag.box, gesture, Math.round(column - drag.from[0]), Math.round(row - drag.from[1])),
        );
      },
      onLostPointerCapture: () => setDrag(null),
      onKeyDown(event: KeyboardEvent) {
        const step = ARROWS[event.key];
        if (!step || event.altKey || event.metaKey) return;
        event.preventDefault();
        place(index, shifted(box, event.shiftKey ? "resize" : gesture, ...step));
      },
    };
  }

  return { handle, dragged: drag?.index, spoken };
}
