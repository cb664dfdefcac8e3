import { Button, Group } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { useAction } from "../../../api/actions";
import { queryClient, useMayOperate } from "../../../api/queries";
import { Empty } from "../../../components/Empty";
import { NameDialog } from "../../../components/forms/NameDialog";
import { DeletionDialog } from "../../../components/plans/DeletionDialog";
import { UsedByLine } from "../../../components/plans/UsedBy";
import { ListEditor, type ListEditorHandle } from "../../../editor/ListEditor";
import { changeAddress, navigate, useAddress } from "../../../lib/address";
import { notify } from "../../../lib/notifications";
import { useStore } from "../../../lib/store";
import { askToDiscard } from "../../../lib/unsaved";
import { ReplayList } from "../../recordings/replays/ReplayList";
import {
  keepUnsaved,
  listPath,
  listsQuery,
  listUrl,
  type Opened,
  type Origin,
  openList,
  saveList,
  unsaved,
} from "./api";

function keepIndex(index: number): void {
  changeAddress({ at: index ? index + 1 : undefined }, "replace");
}

export function OpenList({ origin }: { origin: Origin }) {
  const { name } = origin;
  const mayOperate = useMayOperate();
  const editor = useRef<ListEditorHandle>(null);
  const at = useAddress(({ searchParams }) => Number.parseInt(searchParams.get("at") ?? "", 10) || 1);
  const [asking, setAsking] = useState<"name" | "delete">();
  const queryKey = ["list", origin];
  const stored = useQuery({
    queryKey,
    queryFn: () => openList(origin),
    gcTime: 0,
    structuralSharing: false,
    refetchOnReconnect: false,
  });
  const edited = useStore(unsaved).get(listUrl(origin));
  const list = edited ?? stored.data;

  function discard(): void {
    keepUnsaved(origin, undefined);
    void queryClient.resetQueries({ queryKey });
  }
  const save = useAction({
    async mutationFn(copyName?: string) {
      const messages = (await editor.current?.settled()) ?? [];
      const read = copyName ? 0 : (list?.version ?? 0);
      const saved = await saveList(copyName ?? name, { messages, version: read }, discard);
      if (!saved) return;
      const { version } = saved;
      notify(`Saved ${copyName ?? name}`);
      if (copyName) {
        keepUnsaved(origin, undefined);
        return navigate(listUrl({ name: copyName }));
      }
      // Editing may have gone on while the list was on its way.
      const latest = unsaved.get().get(listUrl(origin))?.messages ?? messages;
      queryClient.setQueryData<Opened>(queryKey, { messages, version });
      keepUnsaved(origin, latest === messages ? undefined : { messages: latest, version });
    },
  });
  function onDeleted(): void {
    keepUnsaved(origin, undefined);
    void queryClient.invalidateQueries(listsQuery);
    navigate(listUrl());
  }
  function ask(question?: typeof asking): void {
    save.reset();
    setAsking(question);
  }
  const saveHere = () => (name ? save.mutate(undefined) : ask("name"));
  useHotkeys(mayOperate ? [["mod+S", saveHere]] : [], []);

  if (!list)
    return <Empty title={stored.error ? "This cannot be opened" : "Opening…"}>{stored.error?.message}</Empty>;
  return (
    <>
      <div className="pane-head details-head">
        <h2 className="clip">{name || (origin.message ? `A message from ${origin.bus}` : "Untitled")}</h2>
        {edited && <span className="warn">Unsaved changes</span>}
        {mayOperate && (
          <Group gap={6} className="push" wrap="nowrap">
            {edited && (
              <Button variant="subtle" color="gray" onClick={() => askToDiscard(discard)}>
                Discard changes
              </Button>
            )}
            {name && (
              <>
                <ReplayList
                  name={name}
                  isEdited={Boolean(edited)}
                  prepare={async () => editor.current?.settled()}
                />
                <Button variant="default" onClick={() => ask("delete")}>
                  Delete
                </Button>
                <Button variant="default" onClick={() => ask("name")}>
                  Save as
                </Button>
              </>
            )}
            <Button variant={edited ? "filled" : "default"} loading={save.isPending} onClick={saveHere}>
              Save
            </Button>
          </Group>
        )}
      </div>
      <UsedByLine section="lists" name={name} />
      {save.error && !asking && (
        <div className="banner" data-tone="bad" role="alert">
          Not saved: {save.error.message}
        </div>
      )}
      <ListEditor
        ref={editor}
        name={name || "messages"}
        value={list.messages}
        onChange={(messages) =>
          keepUnsaved(
            origin,
            messages === stored.data?.messages ? undefined : { messages, version: list.version },
          )
        }
        readOnly={!mayOperate}
        bus={origin.bus || undefined}
        initialIndex={at - 1}
        onSelect={keepIndex}
      />
      {asking === "name" && (
        <NameDialog
          title="Save as"
          error={save.error?.message}
          loading={save.isPending}
          onSave={save.mutate}
          onClose={() => ask()}
        />
      )}
      {asking === "delete" && (
        <DeletionDialog name={name} path={listPath(name)} onDeleted={onDeleted} onClose={() => ask()}>
          The list disappears for everybody.
        </DeletionDialog>
      )}
    </>
  );
}
