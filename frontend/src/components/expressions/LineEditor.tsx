import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { EditorState, type Extension, StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, keymap, placeholder } from "@codemirror/view";
import { CloseButton } from "@mantine/core";
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";
import type { Problem } from "../../api/types";
import "./LineEditor.css";

export interface LineEditorProps {
  id?: string;
  label: string;
  /** Shown inside the box, before the text. */
  caption?: string;
  placeholder: string;
  value: string;
  /** Called on Enter, and on leaving the box. */
  onCommit(value: string): void;
  /** A mistake in `value`, which is marked where its offsets say. */
  problem?: Problem | null;
  /** Read once. */
  extensions?: Extension;
  /** Commit on Enter only, as in a dialog that can be dismissed. */
  explicit?: boolean;
  className?: string;
  children?: ReactNode;
}

export const markError = StateEffect.define<Problem | null>();

function errorMarks(text: string, problem: Problem): DecorationSet {
  // The server counts code points, and the editor UTF-16 units. A mistake at the end marks the last character.
  const points = [...text];
  const start = Math.max(0, Math.min(problem.start ?? 0, points.length - 1));
  const end = Math.max(start + 1, problem.end ?? points.length);
  const offset = (index: number) => points.slice(0, index).join("").length;
  return text
    ? Decoration.set(Decoration.mark({ class: "mistake" }).range(offset(start), offset(end)))
    : Decoration.none;
}

export const errorField = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, change) {
    const effect = change.effects.find((each) => each.is(markError));
    if (effect?.value) return errorMarks(change.newDoc.toString(), effect.value);
    return effect || change.docChanged ? Decoration.none : marks;
  },
  provide: (field) => EditorView.decorations.from(field),
});

const oneLine = EditorState.transactionFilter.of((change) => {
  if (change.newDoc.lines === 1) return change;
  const insert = change.newDoc.toString().replaceAll("\n", " ");
  return { changes: { from: 0, to: change.startState.doc.length, insert }, selection: change.newSelection };
});

/** A one-line text box that can mark a mistake in place. */
export function LineEditor({ value, problem = null, ...props }: LineEditorProps) {
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const [draft, setDraft] = useState(value);

  const commit = useEffectEvent((view: EditorView) => {
    const text = view.state.doc.toString();
    if (text !== value || problem) props.onCommit(text);
    return true;
  });

  const create = useEffectEvent((parent: HTMLElement) => {
    return new EditorView({
      parent,
      doc: value,
      extensions: [
        props.extensions ?? [],
        oneLine,
        errorField,
        history(),
        placeholder(props.placeholder),
        keymap.of([{ key: "Enter", run: (target) => commit(target) }, ...historyKeymap, ...defaultKeymap]),
        EditorView.contentAttributes.of({
          "aria-label": props.label,
          "aria-multiline": "false",
          tabindex: "0",
          ...(props.id && { id: props.id }),
        }),
        EditorView.domEventObservers({
          blur: (_event, target) => !props.explicit && document.hasFocus() && commit(target),
        }),
        EditorView.updateListener.of((update) => update.docChanged && setDraft(update.state.doc.toString())),
      ],
    });
  });

  useEffect(() => {
    const view = host.current && create(host.current);
    editor.current = view;
    return () => view?.destroy();
  }, []);

  useEffect(() => {
    if (editor.current) setText(editor.current, value);
  }, [value]);

  useEffect(() => editor.current?.dispatch({ effects: markError.of(problem) }), [problem]);

  function clear(): void {
    if (editor.current) setText(editor.current, "");
    props.onCommit("");
  }

  return (
    <div className={`line-editor ${props.className ?? ""}`} data-invalid={problem ? true : undefined}>
      {props.caption && <span className="line-editor-caption">{props.caption}</span>}
      <div ref={host} className="line-editor-text" />
      {draft !== value && !problem && (
        <kbd className="line-editor-hint" title="Enter applies it">
          ↵
        </kbd>
      )}
      {draft && <CloseButton size="xs" tabIndex={-1} aria-label={`Clear ${props.label}`} onClick={clear} />}
      {props.children}
    </div>
  );
}

export function setText(view: EditorView, text: string): void {
  if (view.state.doc.toString() === text) return;
  const insert = view.state.toText(text);
  view.dispatch({
    changes: { from: 0, to: view.state.doc.length, insert },
    selection: { anchor: insert.length },
  });
}
