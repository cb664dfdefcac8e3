import { Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { fieldErrors } from "../../../api/fieldErrors";
import { postJson } from "../../../api/http";
import type { QueryInfo } from "../../../api/types";
import { FormFooter } from "../../../components/forms/FormFooter";
import { navigate } from "../../../lib/address";
import { notify } from "../../../lib/notifications";
import { viewUrl } from "../view";

interface Props {
  ccl: string;
  /** Whether the text is a bare SELECT, whose results have nowhere to go yet. */
  bare: boolean;
  /** The saved query that the text came from, if any. */
  editing: string;
  onCancel(): void;
}

export function SaveQuery({ ccl, bare, editing, onCancel }: Props) {
  const [name, setName] = useState(editing);
  const [into, setInto] = useState("");
  const replace = editing !== "" && name.trim() === editing;
  const save = useMutation({
    mutationFn: () => postJson<QueryInfo>("/queries", { name: name.trim(), into: into.trim(), ccl, replace }),
    onSuccess(query) {
      notify(`Saved ${query.name}`);
      navigate(viewUrl({ query: query.name }));
    },
  });
  const errors = fieldErrors(save.error, bare ? ["name", "into"] : ["name"]);

  function submit(event: FormEvent): void {
    event.preventDefault();
    save.mutate();
  }

  return (
    <form onSubmit={submit} onChange={() => save.reset()}>
      <Stack gap="sm">
        <span className="dim">A saved query keeps running when you close this page.</span>
        <TextInput
          data-autofocus
          required
          label="Name of the query"
          value={name}
          error={errors.get("name")}
          onChange={(event) => setName(event.currentTarget.value)}
        />
        {bare && (
          <TextInput
            required
            label="Stream for its results"
            description="Created if it does not exist. Other queries and output adapters can read it."
            value={into}
            error={errors.get("into")}
            onChange={(event) => setInto(event.currentTarget.value)}
          />
        )}
        <FormFooter error={errors.get("")} loading={save.isPending} onClose={onCancel}>
          {replace ? `Replace ${editing}` : "Save and start"}
        </FormFooter>
      </Stack>
    </form>
  );
}
