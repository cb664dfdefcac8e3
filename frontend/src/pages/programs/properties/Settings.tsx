import { Checkbox, Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useContext } from "react";
import { KindContext, useWords } from "../../../api/kinds";
import { ControlSubjects } from "../../../components/forms/ControlSubjects";
import { TextField } from "../../../components/forms/fields";
import { variablesQuery } from "../api";
import type { FormProps } from "../form";
import { KeyValueEditor } from "../KeyValueEditor";
import { Certified } from "./Certified";
import { Connection } from "./Connection";
import { bindInputs, Choice, Fieldset, MONO, NumberField } from "./inputs";

function PublisherSettings({ form, readOnly, change }: FormProps) {
  const words = useWords();
  const { text, number, flag } = bindInputs(form, change);
  return (
    <>
      <Fieldset title="Sending" readOnly={readOnly}>
        <NumberField
          label="Iterations"
          description={
            form.rowSource === "none"
              ? "Passes through the messages. Leave it empty to send for ever."
              : "Passes through the rows, each of which sends the messages. Leave it empty to send for ever."
          }
          placeholder="for ever"
          {...number("iterations")}
        />
        <Group grow gap="xs" align="start">
          <Choice
            label="Pace"
            fixed={{ interval: "With an interval", rate: "At a target rate" }}
            {...text("pace")}
          />
          {form.pace === "interval" ? (
            <TextField label="Interval" placeholder="none, or such as 250ms" {...text("interval")} />
          ) : (
            <NumberField label="Messages a second" placeholder="no limit" allowDecimal {...number("rate")} />
          )}
        </Group>
      </Fieldset>
      <Fieldset title="Replies" readOnly={readOnly}>
        <Checkbox
          label="Wait for replies"
          description={`To messages that have a reply ${words.subject}. The reply ${words.subject} “inbox” means a fresh inbox.`}
          {...flag("wait_for_replies")}
        />
        <TextField label="Time-out" placeholder="5s" disabled={!form.wait_for_replies} {...text("timeout")} />
        <Checkbox
          label="A missing reply is an error"
          disabled={!form.wait_for_replies}
          {...flag("require_replies")}
        />
      </Fieldset>
    </>
  );
}

function SubscriberSettings({ form, readOnly, change }: FormProps) {
  const words = useWords();
  const { text, number, flag } = bindInputs(form, change);
  return (
    <>
      <Fieldset title="Listening" readOnly={readOnly}>
        <TextField
          label={words.Subject}
          placeholder={`${words.aSubject} or a wildcard`}
          {...MONO}
          {...text("subject")}
        />
        <Group grow gap="xs" align="start">
          <TextField label="Text" placeholder="anywhere" {...MONO} {...text("text")} />
          <TextField label="Regex" {...MONO} {...text("regex")} />
        </Group>
        <TextField label="Where" placeholder="qty > 100 AND side = 'BUY'" {...MONO} {...text("where")} />
        <Checkbox label="Invert: take what does not match" {...flag("invert")} />
        <TextField
          label="Pause before the next message"
          placeholder="none, or such as 250ms"
          {...text("pause")}
        />
      </Fieldset>
      <Fieldset title="Stopping" readOnly={readOnly}>
        <Group grow gap="xs" align="start">
          <NumberField label="After messages" placeholder="never" {...number("stop_count")} />
          <TextField label="After a time" placeholder="never, or such as 5m" {...text("stop_after")} />
        </Group>
        <TextField
          label="When a message has"
          placeholder="status = 'DONE'"
          {...MONO}
          {...text("stop_when")}
        />
      </Fieldset>
    </>
  );
}

export function Settings(props: FormProps) {
  const kind = useContext(KindContext);
  const { form, readOnly, change } = props;
  const { text, number, flag } = bindInputs(form, change);
  const sets = useQuery(variablesQuery).data?.items;
  return (
    <div className="program-settings">
      <div>
        <Fieldset title="General" readOnly={readOnly}>
          <TextField label="Description" maxLength={500} {...text("description")} />
          <Connection {...props} />
          <ControlSubjects
            kind={kind}
            value={form.control_subjects}
            onChange={(control_subjects) => change({ control_subjects })}
          />
          <Checkbox
            label={form.kind === "publisher" ? "Record the replies" : "Record what it receives"}
            {...flag("record")}
          />
          <Group grow gap="xs" align="start">
            <NumberField
              label="Messages in the console"
              placeholder="none"
              max={1000}
              {...number("table_size")}
            />
            <NumberField label="Seed of random values" placeholder="new in each run" {...number("seed")} />
          </Group>
        </Fieldset>
        <Fieldset title="Variables" readOnly={readOnly}>
          <Choice
            label="Set of variables"
            description="Its values replace those below. A start can choose another set."
            fixed={{ "": "None" }}
            named={sets}
            {...text("variable_set")}
          />
          <KeyValueEditor
            noun="variable"
            value={form.variables}
            readOnly={readOnly}
            onChange={(variables) => change({ variables })}
          />
        </Fieldset>
      </div>
      <div>
        {form.kind === "publisher" ? <PublisherSettings {...props} /> : <SubscriberSettings {...props} />}
        <Certified {...props} />
      </div>
    </div>
  );
}
