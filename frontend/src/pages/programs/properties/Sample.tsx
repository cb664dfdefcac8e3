import { Button, Group, Textarea } from "@mantine/core";
import { useState } from "react";
import { useAction } from "../../../api/actions";
import { busPath, getJson, messagePath } from "../../../api/http";
import { useWords } from "../../../api/kinds";
import type { MessageList } from "../../../api/types";
import { FormDialog } from "../../../components/forms/FormDialog";
import { TextField } from "../../../components/forms/fields";
import { useIsEdited } from "../../../components/forms/useUnsavedWork";
import { notifyFailure } from "../../../lib/notifications";
import type { SimulatorProposal, Template } from "../api";
import type { Form } from "../form";
import { bindInputs, MONO } from "./inputs";

interface Props {
  form: Form;
  sample: Template;
  onChange(sample: Template): void;
}

async function latestOnBus({ bus, subject }: Form): Promise<Template> {
  const [latest] = (await getJson<MessageList>(busPath(bus, "/messages"), { subject, limit: 1 })).items;
  if (!latest)
    throw new Error(`The bus ${bus} has none${subject && ` on ${subject}`}; send one, or type it.`);
  return (await getJson<SimulatorProposal>(messagePath(bus, latest.id, "/simulator"))).sample;
}

function SampleDialog({ sample, onChange, onClose }: Omit<Props, "form"> & { onClose(): void }) {
  const words = useWords();
  const [typed, setTyped] = useState({
    subject: "",
    reply: "",
    text: "",
    ...sample,
    headers: sample.headers?.join("\n") ?? "",
  });
  const { text } = bindInputs(typed, (changes) => setTyped({ ...typed, ...changes }));
  return (
    <FormDialog
      title="The sample request"
      action="Use it"
      isUnsaved={useIsEdited(typed)}
      onSubmit={() => {
        onChange({
          ...typed,
          headers: typed.headers.split("\n").filter((line) => line.trim()),
          base64: typed.text ? "" : typed.base64,
        });
        onClose();
      }}
      onClose={onClose}
    >
      <Group grow gap="xs">
        <TextField label={words.Subject} {...MONO} {...text("subject")} />
        <TextField label={`Reply ${words.subject}`} placeholder="none" {...MONO} {...text("reply")} />
      </Group>
      <Textarea
        label="Headers"
        placeholder="Name: value"
        rows={2}
        spellCheck={false}
        {...MONO}
        value={typed.headers}
        onChange={(event) => setTyped({ ...typed, headers: event.currentTarget.value })}
      />
      <Textarea
        label="Payload"
        placeholder={typed.base64 && "It is not text. What you type here replaces it."}
        rows={10}
        spellCheck={false}
        data-autofocus
        {...MONO}
        value={typed.text}
        onChange={(event) => setTyped({ ...typed, text: event.currentTarget.value })}
      />
    </FormDialog>
  );
}

/** The ways to another sample request. */
export function SampleButtons({ form, sample, onChange }: Props) {
  const [typing, setTyping] = useState(false);
  const taking = useAction({
    mutationFn: () => latestOnBus(form),
    onSuccess: (latest) => onChange(latest),
    onError: (error) => notifyFailure("No message was taken", error),
  });
  return (
    <Group gap={4} className="push" wrap="nowrap">
      {form.bus && (
        <Button
          variant="default"
          size="compact-xs"
          loading={taking.isPending}
          onClick={() => taking.mutate()}
        >
          Latest on the bus
        </Button>
      )}
      <Button variant="default" size="compact-xs" onClick={() => setTyping(true)}>
        Edit
      </Button>
      {typing && <SampleDialog sample={sample} onChange={onChange} onClose={() => setTyping(false)} />}
    </Group>
  );
}
