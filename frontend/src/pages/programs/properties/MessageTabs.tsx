/** A program's three lists of messages, each in the list editor. */

import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode, type RefObject } from "react";
import { useWords } from "../../../api/kinds";
import { Empty } from "../../../components/Empty";
import { Link } from "../../../components/Link";
import { rulesQuery } from "../../../editor/compare/RulesForm";
import { ListEditor, type ListEditorHandle } from "../../../editor/ListEditor";
import { changeAddress } from "../../../lib/address";
import { counted } from "../../../lib/format";
import { listsQuery, listUrl } from "../../workbench/lists/api";
import { select, useSelected } from "../address";
import { type Extras, extrasOf, withExtras } from "../entries";
import type { FormProps, ListName } from "../form";
import { KeyValueEditor } from "../KeyValueEditor";
import { bindInputs, Choice, Fieldset } from "./inputs";
import { ConditionAndDelay, Destinations } from "./Routing";

const MARKERS = {
  name: "a variable, or a row's column",
  counter: "the message's number",
  iteration: "the pass's number",
  uuid: "a new UUID",
  now: "the time",
  random: "from 0 to 1",
  "random(1, 9.50)": "between the two",
  "choice(a, b)": "one of them",
  "name:I32": "a whole string field as another type",
};
const FORMATS = {
  "": "As it is",
  rendezvous: "Rendezvous, from JSON",
  msgpack: "MessagePack, from JSON",
  cbor: "CBOR, from JSON",
};

interface Props extends FormProps {
  editor: RefObject<ListEditorHandle | null>;
}

function MarkersHelp() {
  const words = useWords();
  return (
    <Fieldset title={`Markers, in ${words.subjects}, headers and text`}>
      <dl className="facts program-markers">
        {Object.entries(MARKERS).map(([marker, meaning]) => (
          <Fragment key={marker}>
            <dt className="mono">{`\${${marker}}`}</dt>
            <dd className="dim">{meaning}</dd>
          </Fragment>
        ))}
      </dl>
    </Fieldset>
  );
}

/** `children` are the settings of the list as a whole. */
function ListTab({
  list,
  form,
  readOnly,
  change,
  editor,
  children,
}: Props & { list: ListName; children: ReactNode }) {
  const index = useSelected();
  const savedList = list === "messages" && form.message_list;
  const entry = savedList ? undefined : form[list][index];
  const extras = entry && extrasOf(entry);
  const amend = (changes: Partial<Extras>) =>
    entry && editor.current?.amend(index, withExtras(entry, changes));
  // The editor shows why it cannot be left.
  const showMappings = () =>
    editor.current?.settled().then(
      () => changeAddress({ tab: "mapping" }, "push"),
      () => {},
    );
  return (
    <div className="panes program-list" data-list={list}>
      {savedList ? (
        <div className="pane main-pane">
          <Empty title={`It sends the list ${savedList}`}>
            <Link href={listUrl({ name: savedList })}>Open the list</Link>
          </Empty>
        </div>
      ) : (
        <ListEditor
          ref={editor}
          name={form.name || list}
          value={form[list]}
          onChange={(entries) => change({ [list]: entries })}
          readOnly={readOnly}
          bus={form.bus}
          initialIndex={index}
          onSelect={select}
        />
      )}
      <aside className="program-aside">
        <Fieldset title="The list" readOnly={readOnly}>
          {children}
        </Fieldset>
        {extras && (
          <Fieldset
            key={index}
            title={`${list === "responses" ? "Response" : "Message"} ${index + 1}`}
            readOnly={readOnly}
          >
            {list === "responses" && <Destinations extras={extras} amend={amend} />}
            {form.kind === "simulator" && (
              <>
                <ConditionAndDelay extras={extras} amend={amend} />
                <Button variant="default" onClick={showMappings}>
                  {counted(Object.keys(extras.fields).length, "mapping")}
                </Button>
              </>
            )}
            <Choice label="Encoding" fixed={FORMATS} {...bindInputs(extras, amend).text("format")} />
            <span className="aside">
              A value sets a field by its path, with markers. The field keeps its type.
            </span>
            <KeyValueEditor
              noun="value"
              labels={["Path", "Text"]}
              value={extras.values}
              readOnly={readOnly}
              onChange={(values) => amend({ values })}
            />
          </Fieldset>
        )}
        <MarkersHelp />
      </aside>
    </div>
  );
}

export function Messages(props: Props) {
  const words = useWords();
  const lists = useQuery(listsQuery).data?.items;
  return (
    <ListTab list="messages" {...props}>
      <Choice
        label="Messages to send"
        description={`The reply ${words.subject} “inbox” makes one a request.`}
        fixed={{ "": "Its own" }}
        named={lists}
        {...bindInputs(props.form, props.change).text("message_list")}
      />
    </ListTab>
  );
}

export function Expected(props: Props) {
  const rules = useQuery(rulesQuery).data?.items;
  return (
    <ListTab list="expected" {...props}>
      <span className="aside">
        Give one for all messages, or one for each. A reply that differs is an error.
      </span>
      <Choice
        label="Comparison rules"
        description="Make rules under Compare, above the list."
        fixed={{ "": Object.keys(props.form.rules).length ? "Its own, from its file" : "None" }}
        named={rules}
        {...bindInputs(props.form, props.change).text("comparison")}
      />
    </ListTab>
  );
}

export function Responses(props: Props) {
  return (
    <ListTab list="responses" {...props}>
      <Choice
        label="For each incoming message, send"
        fixed={{ together: "All responses together", turn: "The next one in turn" }}
        value={props.form.in_turn ? "turn" : "together"}
        onChange={(chosen) => props.change({ in_turn: chosen === "turn" })}
      />
    </ListTab>
  );
}
