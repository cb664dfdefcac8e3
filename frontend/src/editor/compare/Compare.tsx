import { Button, Group, NativeSelect, NumberInput, SegmentedControl, Stack, Table } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { postJson } from "../../api/http";
import { apiQuery, useMayOperate } from "../../api/queries";
import type { components } from "../../api/schema";
import { Dialog } from "../../components/forms/Dialog";
import { IconButton } from "../../components/IconButton";
import { IconGitCompare } from "../../components/icons";
import { counted, formatCount } from "../../lib/format";
import type { EditorModel } from "../model";
import { RulesForm, rulesQuery } from "./RulesForm";

type Schemas = components["schemas"];
type Comparison = Schemas["EditorComparison"];

function Differences({ comparison, ofLists }: { comparison: Comparison; ofLists: boolean }) {
  const { same, different, total, differences } = comparison;
  const number = (index: number | null) => (index === null ? "–" : formatCount(index + 1));
  return (
    <>
      <output aria-label="Result" className={total ? "warn" : undefined}>
        {total ? counted(total, "difference") : "No differences"}
        {ofLists && `; ${counted(same, "message")} the same, ${formatCount(different)} not`}
        {total > differences.length && `. The first ${formatCount(differences.length)} are listed.`}
      </output>
      {total > 0 && (
        <div className="editor-differences">
          <Table className="mono" fz={12} layout="fixed" stickyHeader>
            <Table.Thead>
              <Table.Tr>
                {[...(ofLists ? ["Messages"] : []), "Field", "Change", "Here", "There"].map((title) => (
                  <Table.Th key={title}>{title}</Table.Th>
                ))}
              </Table.Tr>
            </Table.Thead>
            <Table.Tbody>
              {differences.map(({ a, b, path, kind, before, after }, place) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: the rows never move
                <Table.Tr key={place}>
                  {ofLists && <Table.Td>{`${number(a)} / ${number(b)}`}</Table.Td>}
                  <Table.Td>{path || "the message"}</Table.Td>
                  <Table.Td className="dim">{kind}</Table.Td>
                  <Table.Td>{before}</Table.Td>
                  <Table.Td>{after}</Table.Td>
                </Table.Tr>
              ))}
            </Table.Tbody>
          </Table>
        </div>
      )}
    </>
  );
}

function ComparisonView({ model }: { model: EditorModel }) {
  const { messages, index } = model.get();
  const mayOperate = useMayOperate();
  const [scope, setScope] = useState(messages.length > 1 ? "messages" : "lists");
  const [other, setOther] = useState<number | string>(index > 0 ? index : 2);
  const [list, setList] = useState("");
  const [rules, setRules] = useState("");
  const [editsRules, rulesForm] = useDisclosure();
  const lists = useQuery(apiQuery<Schemas["MessageListInfos"]>("/lists", { limit: 1000 })).data?.items ?? [];
  const saved = useQuery(rulesQuery).data?.items ?? [];
  const chosen = saved.find(({ name }) => name === rules);
  const ofLists = scope === "lists";
  const counterpart = messages[Number(other) - 1];
  const comparison = useQuery({
    queryKey: ["comparison", scope, other, list, chosen],
    enabled: Boolean(ofLists ? list : counterpart),
    gcTime: 0,
    async queryFn({ signal }) {
      const all = await model.settled();
      const sides = ofLists ? { left: all, right: list } : { left: [all[index]], right: [counterpart] };
      return postJson<Comparison>("/editor/compare", { ...sides, rules: chosen?.name ?? "" }, signal);
    },
  });
  return (
    <Stack gap="sm">
      <Group gap="xs" align="end">
        <SegmentedControl
          value={scope}
          onChange={setScope}
          data={[
            { value: "messages", label: `Message ${index + 1}` },
            { value: "lists", label: "The whole list" },
          ]}
        />
        {ofLists ? (
          <NativeSelect
            label="With the saved list"
            data={[{ value: "", label: "Choose a list" }, ...lists.map(({ name }) => name)]}
            value={list}
            onChange={(event) => setList(event.currentTarget.value)}
          />
        ) : (
          <NumberInput
            w={110}
            label="With message"
            min={1}
            max={messages.length}
            allowDecimal={false}
            value={other}
            onChange={setOther}
          />
        )}
        <NativeSelect
          label="Rules"
          data={[{ value: "", label: "Default rules" }, ...saved.map(({ name }) => name)]}
          value={rules}
          disabled={editsRules}
          onChange={(event) => setRules(event.currentTarget.value)}
        />
        {mayOperate && !editsRules && (
          <Button variant="default" onClick={rulesForm.open}>
            {chosen ? "Edit the rules" : "New rules"}
          </Button>
        )}
      </Group>
      {editsRules && (
        <RulesForm
          saved={chosen}
          onDone={(name) => {
            setRules(name);
            rulesForm.close();
          }}
        />
      )}
      {comparison.isLoading && <span className="dim">Comparing…</span>}
      {comparison.error && <span className="bad">{comparison.error.message}</span>}
      {comparison.data && <Differences comparison={comparison.data} ofLists={ofLists} />}
    </Stack>
  );
}

export function Compare({ model }: { model: EditorModel }) {
  const [opened, dialog] = useDisclosure();
  return (
    <>
      <IconButton icon={IconGitCompare} label="Compare" onClick={dialog.open} />
      {opened && (
        <Dialog opened onClose={dialog.close} title="Compare" size={900} centered={false}>
          <ComparisonView model={model} />
        </Dialog>
      )}
    </>
  );
}
