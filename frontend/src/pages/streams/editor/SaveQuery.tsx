import { Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { postJson } from "../../../api/http";
import { mistakes } from "../../../api/mistakes";
import type { QueryInfo } from "../../../api/types";
import { FormEnd } from "../../../components/FormEnd";
import { navigate } from "../../../lib/address";
import { announce } from "../../../lib/notices";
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
      announce(`Saved ${query.name}`);
      navigate(viewUrl({ query: query.name }));
    },
  });
  const wrong = mistakes(save.error, bare ? ["name", "into"] : ["name"]);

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
          error={wrong.get("name")}
          onChange={(event) => setName(event.currentTarget.value)}
        />
        {bare && (
          <TextInput
            required
            label="Stream for its results"
            description="Created if it does not exist. Other queries and output adapters can read it."
            value={into}
            error={wrong.get("into")}
            onChange={(event) => setInto(event.currentTarget.value)}
          />
        )}
        <FormEnd mistake={wrong.get("")} loading={save.isPending} onClose={onCancel}>
          {replace ? `Replace ${editing}` : "Save and start"}
        </FormEnd>
      </Stack>
    </form>
  );
}
