import { Children, type ReactNode, useEffect, useId, useState } from "react";
import { ROW_HEIGHT } from "../components/lists/RowList";
import { isSame } from "../lib/json";
import { guard } from "../lib/unsaved";

/** The id for a RowList whose row at `index` is kept in view. */
export function useRowInView(index: number): string {
  const id = useId();
  useEffect(() => {
    const list = document.getElementById(id);
    if (!list || index < 0) return;
    const lowest = (index + 1) * ROW_HEIGHT - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), index * ROW_HEIGHT);
  }, [id, index]);
  return id;
}

/** What is being typed over `value`. It starts again whenever `value` changes. `onRevert` hears when it is `value` again. */
export function useDraftValue<T>(value: T, onRevert?: () => void): [T, (typed: T) => void] {
  const [state, setState] = useState({ over: value, typed: value });
  if (state.over !== value) setState({ over: value, typed: value });
  const isTyped = !isSame(state.typed, state.over);
  useEffect(() => {
    // Leaving the box commits it, but Back and a reload do not leave it.
    const isUnsaved = () =>
      Boolean(document.activeElement?.matches(".editor :is(input, textarea), .editor-cell"));
    return isTyped ? guard({ isUnsaved, endsBetween: (_from, _to, isStep) => isStep }) : undefined;
  }, [isTyped]);
  function setTyped(typed: T): void {
    setState({ over: value, typed });
    if (isSame(typed, value)) onRevert?.();
  }
  return [state.over === value ? state.typed : value, setTyped];
}

/** Makes each child a cell of a grid's row. */
export function GridCells({ children }: { children: ReactNode }) {
  return Children.map(children, (child) => (
    // biome-ignore lint/a11y: the grid has the focus, and a <table> cannot scroll to scale
    <div role="gridcell" className="editor-grid-cell">
      {child}
    </div>
  ));
}

interface CellProps {
  label: string;
  value: string;
  readOnly: boolean;
  placeholder?: string;
  onCommit(value: string): void;
  onRevert?(): void;
}

/** Text that is edited in place: Enter or leaving it commits, and Escape takes it back. */
export function Cell({ label, value, onCommit, onRevert, ...props }: CellProps) {
  const [typed, setTyped] = useDraftValue(value, onRevert);
  const commit = () => typed !== value && onCommit(typed);
  return (
    <input
      className="editor-cell mono"
      aria-label={label}
      spellCheck={false}
      value={typed}
      onChange={(event) => setTyped(event.currentTarget.value)}
      onBlur={commit}
      onKeyDown={(event) => {
        if (event.key === "Enter") {
          event.preventDefault();
          commit();
        }
        if (event.key === "Escape") setTyped(value);
      }}
      {...props}
    />
  );
}
