import { Button, Group } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { remove } from "../../api/http";
import { queryClient, useMayOperate } from "../../api/queries";
import { Empty } from "../../components/Empty";
import { DeletionDialog } from "../../components/forms/DeletionDialog";
import { NameDialog } from "../../components/forms/NameDialog";
import { IconPlus } from "../../components/icons";
import { Link } from "../../components/Link";
import { navigate, useAddress } from "../../lib/address";
import { formatCount } from "../../lib/format";
import { useStore } from "../../lib/store";
import { workbenchUrl } from "../workbench/address";
import { put, type Values, variablesQuery } from "./api";
import { keepUnsavedSet, unsavedSets } from "./form";
import { KeyValueEditor } from "./KeyValueEditor";
import "./programs.css";

const setUrl = (set = "") => workbenchUrl("variables", { set });
const setPath = (name: string) => `/variables/${encodeURIComponent(name)}`;

function OpenSet({ name, values }: { name: string; values: Values }) {
  const mayOperate = useMayOperate();
  const edited = useStore(unsavedSets).get(name);
  const [asking, setAsking] = useState(false);
  const save = useMutation({
    async mutationFn(sent: Values) {
      await put(setPath(name), { values: sent });
      await queryClient.invalidateQueries(variablesQuery);
      if (unsavedSets.get().get(name) === sent) keepUnsavedSet(name, undefined);
    },
  });
  const deleting = useMutation({
    async mutationFn() {
      await remove(setPath(name));
      keepUnsavedSet(name, undefined);
      navigate(setUrl());
      await queryClient.invalidateQueries(variablesQuery);
    },
  });
  useHotkeys([["mod+S", () => edited && save.mutate(edited)]], []);
  return (
    <>
      <div className="pane-head details-head">
        <h2 className="clip">{name}</h2>
        {edited && <span className="warn">Unsaved changes</span>}
        {mayOperate && (
          <Group gap={6} className="push" wrap="nowrap">
            {edited && (
              <Button variant="subtle" color="gray" onClick={() => keepUnsavedSet(name, undefined)}>
                Discard changes
              </Button>
            )}
            <Button variant="default" onClick={() => setAsking(true)}>
              Delete
            </Button>
            <Button disabled={!edited} loading={save.isPending} onClick={() => edited && save.mutate(edited)}>
              Save
            </Button>
          </Group>
        )}
      </div>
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
          value={edited ?? values}
          readOnly={!mayOperate}
          onChange={(changed) => keepUnsavedSet(name, changed)}
        />
      </div>
      {asking && (
        <DeletionDialog name={name} deletion={deleting} onClose={() => setAsking(false)}>
          The set and its variables disappear for everybody.
        </DeletionDialog>
      )}
    </>
  );
}

function NewSet({ onClose }: { onClose(): void }) {
  const making = useMutation({
    async mutationFn(name: string) {
      const { items } = await queryClient.fetchQuery(variablesQuery);
      if (items.some((each) => each.name === name))
        throw new Error(`${name} exists already; choose another name`);
      await put(setPath(name), { values: {} });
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
  const open = data.items.find(({ name }) => name === chosen);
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
        {data.items.map(({ name, values }) => (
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
          <OpenSet key={open.name} {...open} />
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
