import { Button, Group } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { saveChange } from "../../api/changes";
import { queryClient, useMayOperate } from "../../api/queries";
import { Empty } from "../../components/Empty";
import { NameDialog } from "../../components/forms/NameDialog";
import { IconPlus } from "../../components/icons";
import { Link } from "../../components/Link";
import { DeletionDialog } from "../../components/plans/DeletionDialog";
import { UsedByLine } from "../../components/plans/UsedBy";
import { navigate, useAddress } from "../../lib/address";
import { formatCount } from "../../lib/format";
import { useStore } from "../../lib/store";
import { askToDiscard } from "../../lib/unsaved";
import { workbenchUrl } from "../workbench/address";
import { type VariableSet, variablesQuery } from "./api";
import { keepUnsavedSet, unsavedSets } from "./form";
import { KeyValueEditor } from "./KeyValueEditor";
import "./programs.css";

const setUrl = (set = "") => workbenchUrl("variables", { set });
const setPath = (name: string) => `/variables/${encodeURIComponent(name)}`;

function OpenSet({ stored }: { stored: VariableSet }) {
  const { name } = stored;
  const mayOperate = useMayOperate();
  const edited = useStore(unsavedSets).get(name);
  const [asking, setAsking] = useState(false);
  async function discard(): Promise<void> {
    keepUnsavedSet(name, undefined);
    await queryClient.invalidateQueries(variablesQuery);
  }
  const save = useAction({
    async mutationFn() {
      if (!edited) return;
      const { read, values } = edited;
      const body = { values, read: read.values };
      const change = { path: setPath(name), body, version: read.version, onTakeStored: discard };
      if (!(await saveChange({ method: "PUT", ...change }))) return;
      await queryClient.invalidateQueries(variablesQuery);
      // Editing may have gone on meanwhile.
      keepUnsavedSet(name, {
        read: { ...read, values },
        values: unsavedSets.get().get(name)?.values ?? values,
      });
    },
  });
  function onDeleted(): void {
    void discard();
    navigate(setUrl());
  }
  useHotkeys([["mod+S", () => save.isPending || save.mutate()]], []);
  return (
    <>
      <div className="pane-head details-head">
        <h2 className="clip">{name}</h2>
        {edited && <span className="warn">Unsaved changes</span>}
        {mayOperate && (
          <Group gap={6} className="push" wrap="nowrap">
            {edited && (
              <Button variant="subtle" color="gray" onClick={() => askToDiscard(discard)}>
                Discard changes
              </Button>
            )}
            <Button variant="default" onClick={() => setAsking(true)}>
              Delete
            </Button>
            <Button disabled={!edited} loading={save.isPending} onClick={() => save.mutate()}>
              Save
            </Button>
          </Group>
        )}
      </div>
      <UsedByLine section="variables" name={name} />
      {save.error && (
        <div className="banner" data-tone="bad" role="alert">
          Not saved: {save.error.message}
        </div>
      )}
      <div className="sections program-variables">
        <span className="dim">
          A program that is started with this set reads each variable as{" "}
          <code>
            {"${"}name{"}"}
          </code>
          .
        </span>
        <KeyValueEditor
          noun="variable"
          value={(edited ?? stored).values}
          readOnly={!mayOperate}
          onChange={(values) => keepUnsavedSet(name, { read: edited?.read ?? stored, values })}
        />
      </div>
      {asking && (
        <DeletionDialog
          name={name}
          path={setPath(name)}
          onDeleted={onDeleted}
          onClose={() => setAsking(false)}
        >
          The set and its variables disappear for everybody.
        </DeletionDialog>
      )}
    </>
  );
}

function NewSet({ onClose }: { onClose(): void }) {
  const making = useAction({
    async mutationFn(name: string) {
      await saveChange({ method: "PUT", path: setPath(name), body: { values: {} }, version: "" });
      await queryClient.invalidateQueries(variablesQuery);
      navigate(setUrl(name));
      onClose();
    },
  });
  return (
    <NameDialog
      title="New set of variables"
      error={making.error?.message}
      loading={making.isPending}
      onSave={making.mutate}
      onClose={onClose}
    />
  );
}

export function Variables() {
  const mayOperate = useMayOperate();
  const chosen = useAddress(({ searchParams }) => searchParams.get("set") ?? "");
  const { data, error } = useQuery(variablesQuery);
  const edited = useStore(unsavedSets);
  const [naming, setNaming] = useState(false);
  if (!data)
    return <Empty title={error ? "The variables cannot be listed" : "Loading…"}>{error?.message}</Empty>;
  // One that somebody has deleted stays for as long as it has unsaved changes.
  const gone = [...edited.values()].filter(({ read }) => !data.items.some(({ name }) => name === read.name));
  const sets = [...data.items, ...gone.map(({ read }) => read)];
  const open = sets.find(({ name }) => name === chosen);
  return (
    <div className="panes">
      <nav className="side-list" aria-label="Sets of variables">
        {mayOperate && (
          <Button
            variant="default"
            fullWidth
            mb={8}
            leftSection={<IconPlus size={14} />}
            onClick={() => setNaming(true)}
          >
            New set
          </Button>
        )}
        {sets.map(({ name, values }) => (
          <Link
            key={name}
            href={setUrl(name)}
            className="node-link"
            aria-current={name === chosen ? "page" : undefined}
          >
            <span className="clip">{name}</span>
            {edited.has(name) && <span className="tag warn">unsaved</span>}
            <span className="push number faint">{formatCount(Object.keys(values).length)}</span>
          </Link>
        ))}
      </nav>
      <div className="pane main-pane">
        {open ? (
          <OpenSet key={open.name} stored={open} />
        ) : (
          <Empty title={data.items.length ? "Choose a set" : "No sets of variables yet"}>
            A set, such as one for each test environment, is chosen when a program starts, and fills its
            markers.
          </Empty>
        )}
      </div>
      {naming && <NewSet onClose={() => setNaming(false)} />}
    </div>
  );
}
