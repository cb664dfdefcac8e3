/** The list being edited, its selection and its history. */

import { Store } from "../lib/store";
import { type Draft, type Edit, editPayload, type Path, type PayloadView, viewPayload } from "./drafts";

const UNDO_STEPS = 200;

interface Step {
  messages: readonly Draft[];
  index: number;
  /** The selected field; empty for the message itself. */
  path: Path;
}

export interface EditorState extends Step {
  past: readonly Step[];
  future: readonly Step[];
  /** Lags behind the selection until the server has answered. */
  shown?: { of: Draft; view: PayloadView };
  problem?: string;
}

export function samePayload(one: Draft | undefined, other: Draft | undefined): boolean {
  return one?.payload === other?.payload && one?.format === other?.format;
}

function clamp(index: number, messages: readonly Draft[]): number {
  return Math.max(0, Math.min(index, messages.length - 1));
}

export class EditorModel extends Store<EditorState> {
  onChange: (messages: readonly Draft[]) => void = () => {};
  private edits: Promise<boolean> | undefined;
  private loadingFields = false;

  constructor(messages: readonly Draft[], index: number) {
    super({ messages, index: clamp(index, messages), path: [], past: [], future: [] });
  }

  private update(changes: Partial<EditorState>): void {
    const before = this.get().messages;
    this.set({ ...this.get(), ...changes });
    if (this.get().messages !== before) this.onChange(this.get().messages);
    void this.loadFields();
  }

  private step(): Step {
    const { messages, index, path } = this.get();
    return { messages, index, path };
  }

  /** Fetches the selected message's fields, one request at a time however fast the selection moves. */
  async loadFields(): Promise<void> {
    const { messages, index, shown } = this.get();
    const message = messages[index];
    if (this.loadingFields || !message || samePayload(shown?.of, message)) return;
    this.loadingFields = true;
    const outcome = await viewPayload(message).then(
      (view) => ({ shown: { of: message, view } }),
      (error: Error) => ({ problem: `The fields cannot be shown: ${error.message}` }),
    );
    this.loadingFields = false;
    if (!samePayload(this.get().messages[this.get().index], message)) return this.loadFields();
    this.set({ ...this.get(), ...outcome });
  }

  /** Takes a list that came from outside. */
  adopt(messages: readonly Draft[]): void {
    if (messages === this.get().messages) return;
    this.set({ messages, index: clamp(this.get().index, messages), path: [], past: [], future: [] });
    void this.loadFields();
  }

  select(wanted: number, path: Path = []): void {
    const index = clamp(wanted, this.get().messages);
    this.update({ index, path, ...(index !== this.get().index && { problem: undefined }) });
  }

  change(messages: readonly Draft[], index = this.get().index, path: Path = []): void {
    const past = [...this.get().past.slice(1 - UNDO_STEPS), this.step()];
    this.update({ messages, index: clamp(index, messages), path, past, future: [], problem: undefined });
  }

  /** An edit finds its message by its place, so the list keeps its order until the edits under way are in. */
  private afterEdits(reorder: (messages: readonly Draft[]) => void): void {
    if (!this.edits) {
      reorder(this.get().messages);
      return;
    }
    void this.edits.then(() => {
      const { messages, problem } = this.get();
      reorder(messages);
      if (problem) this.update({ problem });
    });
  }

  splice(at: number, removed: number, added: readonly Draft[]): void {
    this.afterEdits((messages) =>
      this.change([...messages.slice(0, at), ...added, ...messages.slice(at + removed)], at),
    );
  }

  duplicate(): void {
    const { index } = this.get();
    this.afterEdits((messages) =>
      this.change([...messages.slice(0, index + 1), ...messages.slice(index)], index + 1),
    );
  }

  move(to: number): void {
    const { index } = this.get();
    this.afterEdits((messages) => {
      const moved = [...messages];
      moved.splice(to, 0, ...moved.splice(index, 1));
      this.change(moved, to, this.get().path);
    });
  }

  amend(at: number, changes: Partial<Draft>, path = this.get().path): void {
    const amended = this.get().messages.map((each, index) => (index === at ? { ...each, ...changes } : each));
    this.change(amended, this.get().index, path);
  }

  /** Edits the selected message's payload, after the edits under way, and then selects the field at `then`. */
  edit(edit: Edit, then?: Path): void {
    const { index } = this.get();
    const run = async () => {
      const message = this.get().messages[index];
      if (!message) return false;
      const { payload, preview, view } = await editPayload(message, edit);
      if (!samePayload(this.get().messages[index], message)) throw new Error("the list changed meanwhile");
      const edited = { ...message, payload, preview, format: view.format };
      const isSelected = this.get().index === index;
      this.set({ ...this.get(), problem: undefined, ...(isSelected && { shown: { of: edited, view } }) });
      if (!samePayload(edited, message)) {
        this.amend(
          index,
          { payload, preview, format: view.format, null: undefined },
          isSelected ? then : undefined,
        );
      }
      return true;
    };
    const edits = (this.edits ?? Promise.resolve(true))
      .then(run)
      .catch((error: Error) => {
        this.update({ problem: `Not changed: ${error.message}` });
        return false;
      })
      .finally(() => {
        if (this.edits === edits) this.edits = undefined;
      });
    this.edits = edits;
  }

  /** The list once what is being typed has gone in. Fails if that is refused. */
  async settled(): Promise<readonly Draft[]> {
    const focused = document.activeElement;
    if (focused instanceof HTMLElement && focused.matches(".editor :is(input, textarea)")) focused.blur();
    if ((await this.edits) === false) throw new Error(this.get().problem);
    return this.get().messages;
  }

  async undo(): Promise<void> {
    await this.edits;
    const { past, future } = this.get();
    const step = past.at(-1);
    if (step)
      this.update({ ...step, past: past.slice(0, -1), future: [...future, this.step()], problem: undefined });
  }

  redo(): void {
    const { past, future } = this.get();
    const step = future.at(-1);
    if (step)
      this.update({ ...step, past: [...past, this.step()], future: future.slice(0, -1), problem: undefined });
  }
}
