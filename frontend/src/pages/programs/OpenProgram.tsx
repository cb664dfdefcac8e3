import { Button, Group, Tabs } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { memo, useRef, useState } from "react";
import { useAction } from "../../api/actions";
import { saveChange } from "../../api/changes";
import { KindContext, useKind, useKindOfBus } from "../../api/kinds";
import { queryClient, useMayOperate } from "../../api/queries";
import { Empty } from "../../components/Empty";
import { NameDialog } from "../../components/forms/NameDialog";
import type { ListEditorHandle } from "../../editor/ListEditor";
import { changeAddress, navigate, useAddress } from "../../lib/address";
import { formatCount } from "../../lib/format";
import { useStore } from "../../lib/store";
import { askToDiscard } from "../../lib/unsaved";
import { type Origin, programUrl } from "./address";
import { programPath, type SavedProgram } from "./api";
import { Console } from "./Console";
import {
  type Form,
  isSameForm,
  keepSample,
  keepUnsaved,
  openProgram,
  programOf,
  samples,
  unsaved,
} from "./form";
import { ProgramMenu } from "./ProgramMenu";
import { ProgramState, type State } from "./ProgramState";
import { Mapping } from "./properties/Mapping";
import { Expected, Messages, Responses } from "./properties/MessageTabs";
import { Rows } from "./properties/Rows";
import { Settings } from "./properties/Settings";
import { RunControls } from "./RunControls";

function tabsOf(form: Form): Record<string, string> {
  const counting = (title: string, { length }: readonly unknown[]) =>
    length ? `${title} (${formatCount(length)})` : title;
  return {
    ...(form.version && { console: "Console" }),
    properties: "Properties",
    ...(form.kind === "publisher"
      ? {
          messages: counting("Messages", form.message_list ? [] : form.messages),
          rows: counting("Rows", form.rowSource === "table" ? form.rows : []),
          expected: counting("Expected replies", form.expected),
        }
      : { responses: counting("Responses", form.responses) }),
    ...(form.kind === "simulator" && { mapping: "Mapping" }),
  };
}

interface Props {
  origin: Origin;
  state: State | undefined;
}

export const OpenProgram = memo(function OpenProgram({ origin, state }: Props) {
  const name = origin.program;
  const url = programUrl(origin);
  const readOnly = !useMayOperate();
  const editor = useRef<ListEditorHandle>(null);
  const wantedTab = useAddress(({ searchParams }) => searchParams.get("tab") ?? "");
  const [naming, setNaming] = useState(false);
  const [refusal, setRefusal] = useState("");
  const queryKey = ["program", url];
  const stored = useQuery({
    queryKey,
    queryFn: () => openProgram(origin),
    gcTime: 0,
    structuralSharing: false,
    refetchOnReconnect: false,
  });
  const edited = useStore(unsaved).get(url);
  const form = edited ?? stored.data;
  const kindOfBus = useKindOfBus(form?.bus ?? "");
  const ownKind = useKind(form?.transport.kind);
  const latest = () => unsaved.get().get(url) ?? queryClient.getQueryData<Form>(queryKey) ?? form;

  async function settle(): Promise<void> {
    if (editor.current) await editor.current.settled();
    else if (document.activeElement?.matches(".editor-cell")) (document.activeElement as HTMLElement).blur();
  }
  function discard(): void {
    keepUnsaved(url, undefined);
    if (name) void queryClient.resetQueries({ queryKey });
    else navigate(programUrl());
  }
  const save = useAction({
    async mutationFn(newName?: string) {
      setRefusal("");
      await settle();
      const sent = latest();
      if (!sent) return;
      const done = await saveChange<SavedProgram>({
        method: "PUT",
        path: programPath(newName ?? name),
        body: { program: programOf(sent) },
        version: newName ? "" : sent.version,
        onTakeStored: discard,
      });
      if (!done) return;
      const saved = done.answer;
      if (newName) {
        keepSample(programUrl({ program: newName }), samples.get().get(url));
        keepUnsaved(url, undefined);
        return navigate(programUrl({ program: newName }));
      }
      // Secrets come back hidden, and editing may have gone on meanwhile.
      const answered = { version: saved.version ?? "", transport: saved.program.transport ?? {} };
      const now = latest() ?? sent;
      queryClient.setQueryData<Form>(queryKey, { ...sent, ...answered });
      keepUnsaved(url, now === sent ? undefined : { ...now, version: answered.version });
      return saved;
    },
  });
  function askName(isAsking: boolean): void {
    save.reset();
    setNaming(isAsking);
  }
  const saveHere = () => (name ? save.mutate(undefined) : askName(true));
  useHotkeys(readOnly ? [] : [["mod+S", saveHere]], []);

  if (!form)
    return <Empty title={stored.error ? "This cannot be opened" : "Opening…"}>{stored.error?.message}</Empty>;
  const tabs = tabsOf(form);
  const tab = Object.hasOwn(tabs, wantedTab) ? wantedTab : form.version ? "console" : "properties";
  const show = (next: string | null) => changeAddress({ tab: next ?? "", at: undefined }, "push");
  const change = (changes: Partial<Form>) => {
    const changed = { ...(latest() ?? form), ...changes };
    keepUnsaved(url, stored.data && isSameForm(changed, stored.data) ? undefined : changed);
  };
  const props = { form, readOnly, change };
  // The editor shows why it cannot be left.
  const leaveFor = (next: string | null) =>
    settle().then(
      () => show(next),
      () => {},
    );
  return (
    <>
      <div className="pane-head details-head program-head">
        <h2 className="clip">{form.name || "Untitled"}</h2>
        <span className="tag">{form.kind}</span>
        {state && <ProgramState state={state} />}
        {(edited || !name) && <span className="warn">{name ? "Unsaved changes" : "Not saved yet"}</span>}
        <Group gap={6} className="push" wrap="nowrap">
          {!readOnly && edited && (
            <Button variant="subtle" color="gray" onClick={() => askToDiscard(discard)}>
              Discard changes
            </Button>
          )}
          {!readOnly && (edited || !name) && (
            <Button loading={save.isPending} onClick={saveHere}>
              Save
            </Button>
          )}
          {!readOnly && name && (
            <RunControls
              name={name}
              state={state}
              ownSet={form.variable_set}
              isEdited={Boolean(edited)}
              prepare={async () => {
                await settle();
                return !unsaved.get().has(url) || save.mutateAsync(undefined).then(Boolean, () => false);
              }}
              onStarted={() => show("")}
              onRefusal={setRefusal}
            />
          )}
          {name && (
            <ProgramMenu
              name={name}
              isEdited={Boolean(edited)}
              readOnly={readOnly}
              onCopy={() => askName(true)}
            />
          )}
        </Group>
      </div>
      <Tabs display="contents" value={tab} onChange={leaveFor}>
        <Tabs.List className="program-tabs" aria-label="Parts of the program">
          {Object.entries(tabs).map(([key, title]) => (
            <Tabs.Tab key={key} value={key}>
              {title}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {save.error && !naming && (
          <div className="banner" data-tone="bad" role="alert">
            Not saved: {save.error.message}
          </div>
        )}
        {refusal && (
          <div className="banner" data-tone="bad" role="alert">
            Not started: {refusal}
          </div>
        )}
        <Tabs.Panel value={tab} display="contents">
          <KindContext value={form.bus ? kindOfBus : ownKind}>
            {tab === "console" && <Console name={name} />}
            {tab === "properties" && <Settings {...props} />}
            {tab === "messages" && <Messages {...props} editor={editor} />}
            {tab === "rows" && <Rows {...props} />}
            {tab === "expected" && <Expected {...props} editor={editor} />}
            {tab === "responses" && <Responses {...props} editor={editor} />}
            {tab === "mapping" && <Mapping {...props} url={url} />}
          </KindContext>
        </Tabs.Panel>
      </Tabs>
      {naming && (
        <NameDialog
          title={`Save the ${form.kind} as`}
          offered={form.name}
          error={save.error?.message}
          loading={save.isPending}
          onSave={save.mutate}
          onClose={() => askName(false)}
        />
      )}
    </>
  );
});
