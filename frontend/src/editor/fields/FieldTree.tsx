import { Menu } from "@mantine/core";
import { useMemo, useState } from "react";
import { IconButton } from "../../components/IconButton";
import {
  IconArrowDown,
  IconArrowsVertical,
  IconArrowUp,
  IconChevronDown,
  IconChevronRight,
  IconCopy,
  IconFold,
  IconPlus,
  IconTrash,
} from "../../components/icons";
import { RowList } from "../../components/lists/RowList";
import { truncate } from "../../lib/format";
import { useRowInView } from "../cells";
import {
  childrenOf,
  type FieldRow,
  isBranch,
  isWithin,
  labelOf,
  type Path,
  type PayloadView,
} from "../drafts";
import type { EditorModel } from "../model";

const ROOT: FieldRow = { path: [], name: "Message", id: 0, type: "MSG", value: "" };

interface Props {
  model: EditorModel;
  view: PayloadView;
  /** Undefined while the message itself is selected. */
  field: FieldRow | undefined;
  readOnly: boolean;
}

function FieldTools({ model, view, field = ROOT }: Props) {
  const { path } = field;
  const parent = path.slice(0, -1);
  const place = path.at(-1) ?? -1;
  const siblings = childrenOf(view.fields, parent).length;
  const beside = (step: number) => [...parent, place + step];

  const holder = isBranch(field) ? path : parent;
  const target = isBranch(field) ? [...path, childrenOf(view.fields, path).length] : beside(1);
  const holdsMessages = view.fields.some(
    (each) => each.type === "MSGARRAY" && String(each.path) === String(holder),
  );
  const kinds = view.types.filter(({ name }) => !holdsMessages || name === "MSG");
  const hasFields = view.types.length > 1;
  const fixed = !hasFields || field === ROOT;
  function add(type: string, initial: string): void {
    const taken = new Set(childrenOf(view.fields, holder).map(({ name }) => name));
    let name = "field";
    for (let number = 2; taken.has(name); number++) name = `field${number}`;
    const value = type === "DATETIME" ? new Date().toISOString() : initial;
    model.edit({ action: "insert", path: target, field: { name, id: 0, type, value } }, target);
  }
  return (
    <>
      <Menu position="bottom-start">
        <Menu.Target>
          <IconButton icon={IconPlus} label="Add a field" disabled={!hasFields} />
        </Menu.Target>
        <Menu.Dropdown className="editor-types">
          {kinds.map(({ name, initial }) => (
            <Menu.Item key={name} onClick={() => add(name, initial)}>
              {name}
            </Menu.Item>
          ))}
        </Menu.Dropdown>
      </Menu>
      <IconButton
        icon={IconCopy}
        label="Duplicate the field"
        disabled={fixed}
        onClick={() => model.edit({ action: "duplicate", path }, beside(1))}
      />
      <IconButton
        icon={IconTrash}
        label="Remove the field"
        disabled={fixed}
        onClick={() => model.edit({ action: "remove", path }, place > 0 ? beside(-1) : parent)}
      />
      <IconButton
        icon={IconArrowUp}
        label="Move the field up"
        disabled={fixed || place < 1}
        onClick={() => model.edit({ action: "up", path }, beside(-1))}
      />
      <IconButton
        icon={IconArrowDown}
        label="Move the field down"
        disabled={fixed || place >= siblings - 1}
        onClick={() => model.edit({ action: "down", path }, beside(1))}
      />
    </>
  );
}

export function FieldTree(props: Props) {
  const { model, view, field = ROOT, readOnly } = props;
  const [collapsed, setCollapsed] = useState<ReadonlySet<string>>(new Set());
  // Whatever holds the selection is open, so that a match is always in view.
  const rows = useMemo(() => {
    let closed: Path | undefined;
    const shown = [{ row: ROOT, open: true }];
    for (const row of view.fields) {
      if (closed && isWithin(row.path, closed)) continue;
      const open = !collapsed.has(String(row.path)) || isWithin(field.path, row.path);
      closed = open ? undefined : row.path;
      shown.push({ row, open });
    }
    return shown;
  }, [view, collapsed, field]);
  const active = rows.findIndex(({ row }) => row === field);
  const select = (path: Path) => model.select(model.get().index, path);

  function toggle(path: Path, open: boolean): void {
    const key = String(path);
    setCollapsed(new Set(open ? [...collapsed].filter((each) => each !== key) : [...collapsed, key]));
    select(path);
  }
  function onKey(key: string): boolean {
    const { path } = field;
    if (key === "ArrowRight") toggle(path, true);
    else if (key === "ArrowLeft" && isBranch(field) && rows[active]?.open) toggle(path, false);
    else if (key === "ArrowLeft") select(path.slice(0, -1));
    else if (key === "Delete" && !readOnly && path.length)
      model.edit({ action: "remove", path }, path.slice(0, -1));
    else return false;
    return true;
  }
  function collapseAll(): void {
    setCollapsed(new Set(view.fields.filter(isBranch).map(({ path }) => String(path))));
    select(field.path.slice(0, 1));
  }
  return (
    <div className="pane editor-tree">
      <div className="pane-head editor-tools">
        {!readOnly && <FieldTools {...props} />}
        <IconButton
          className="push"
          icon={IconArrowsVertical}
          label="Expand all"
          onClick={() => setCollapsed(new Set())}
        />
        <IconButton icon={IconFold} label="Collapse all" onClick={collapseAll} />
      </div>
      <RowList
        id={useRowInView(active)}
        label="Fields"
        role="tree"
        count={rows.length}
        keyAt={String}
        activeKey={String(active)}
        steady={false}
        onMove={(index) => select(rows[index]?.row.path ?? [])}
        onKey={onKey}
        renderRow={(index, slot) => {
          const { row, open } = rows[index] ?? { row: ROOT, open: true };
          const Chevron = open ? IconChevronDown : IconChevronRight;
          const folds = isBranch(row) && row !== ROOT;
          return (
            // biome-ignore lint/a11y: the list has the role and the keys
            <div
              key={index}
              {...slot}
              className="editor-field mono"
              aria-level={row.path.length + 1}
              aria-expanded={folds ? open : undefined}
              onClick={() => select(row.path)}
            >
              <span className="tree-name clip" style={{ paddingLeft: Math.max(0, row.path.length - 1) * 14 }}>
                {folds && (
                  <Chevron className="tree-toggle" size={20} onClick={() => toggle(row.path, !open)} />
                )}
                <span className="clip">{labelOf(row)}</span>
              </span>
              <span className="clip faint">{row === ROOT ? view.format : row.type}</span>
              <span className={folds ? "clip faint" : "clip"}>{truncate(row.value, 200)}</span>
            </div>
          );
        }}
      />
    </div>
  );
}
