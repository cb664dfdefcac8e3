import { Button, Group, Textarea } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useAction } from "../../../api/actions";
import { postFile } from "../../../api/files";
import { postJson } from "../../../api/http";
import { apiQuery } from "../../../api/queries";
import { FileReadingDialog } from "../../../components/files/FileReadingDialog";
import { TextFileButton } from "../../../components/forms/encoding";
import { FormDialog } from "../../../components/forms/FormDialog";
import { notifyFailure } from "../../../lib/notifications";
import type { Params } from "../../../lib/site";
import type { DatabaseList, RowSet } from "../api";
import type { Form, FormProps } from "../form";
import { bindInputs, Choice, MONO } from "./inputs";
import { RowTable } from "./RowTable";

const SOURCES = {
  none: "No rows",
  table: "A table, typed in or imported",
  select: "A SELECT, run at each start",
};

type Select = Pick<Form, "database" | "select">;

async function runSelect({ database, select }: Select): Promise<RowSet> {
  if (!database) throw new Error("Choose a database.");
  return postJson(`/databases/${encodeURIComponent(database)}/rows`, { select });
}

interface SelectProps {
  value: Select;
  readOnly?: boolean;
  onChange(changes: Partial<Select>): void;
}

function SelectFields({ value, readOnly, onChange }: SelectProps) {
  const databases = useQuery(apiQuery<DatabaseList>("/databases", { limit: 1000 })).data?.items;
  return (
    <>
      <Choice
        label="Database"
        description={databases?.length === 0 && "There are none yet. An admin defines them."}
        disabled={readOnly}
        fixed={{ "": "Choose a database" }}
        named={databases}
        {...bindInputs(value, onChange).text("database")}
      />
      <Textarea
        label="SELECT"
        placeholder="SELECT symbol, qty FROM orders"
        rows={4}
        spellCheck={false}
        readOnly={readOnly}
        {...MONO}
        value={value.select}
        onChange={(event) => onChange({ select: event.currentTarget.value })}
      />
    </>
  );
}

/** The names by which a file's header is known. */
function markersIn(form: Form): string[] {
  const utf8 = new TextDecoder();
  const texts = form.messages.map(({ payload, ...rest }) =>
    JSON.stringify(rest).concat(utf8.decode(Uint8Array.from(atob(payload), (each) => each.charCodeAt(0)))),
  );
  return [...new Set(texts.join().match(/(?<=\$\{)[\p{L}\p{N}_ -]+(?=[:}])/gu))];
}

function Imports({ form, change }: FormProps) {
  const [shown, setShown] = useState<File>();
  const [asking, setAsking] = useState(false);
  const [select, setSelect] = useState<Select>({ database: "", select: "" });
  const fromFile = useAction({
    mutationFn: async ({ file, params }: { file: File; params: Params }): Promise<RowSet> =>
      (await postFile("/row-files", params, file)).json(),
    onSuccess: ({ rows }) => change({ rows }),
    onError: (error, { file }) => notifyFailure(`${file.name} was not imported`, error),
  });
  const fromDatabase = useAction({
    mutationFn: runSelect,
    onSuccess({ rows }) {
      change({ rows });
      setAsking(false);
    },
  });
  return (
    <>
      <TextFileButton label="CSV file" isShown={() => true} onFile={setShown}>
        {(button) => (
          <Button variant="default" loading={fromFile.isPending} {...button}>
            Replace from CSV
          </Button>
        )}
      </TextFileButton>
      {shown && (
        <FileReadingDialog
          file={shown}
          path="/row-files"
          fixed={{ file_name: shown.name, marker: markersIn(form) }}
          noun="row"
          action="Replace the rows"
          onAccept={(params) => fromFile.mutate({ file: shown, params })}
          onClose={() => setShown(undefined)}
        />
      )}
      <Button variant="default" onClick={() => setAsking(true)}>
        Replace from a database
      </Button>
      {asking && (
        <FormDialog
          title="Rows from a database"
          action="Replace the rows"
          error={fromDatabase.error?.message}
          loading={fromDatabase.isPending}
          onSubmit={() => fromDatabase.mutate(select)}
          onClose={() => setAsking(false)}
        >
          <SelectFields value={select} onChange={(changes) => setSelect({ ...select, ...changes })} />
        </FormDialog>
      )}
    </>
  );
}

function SelectAtStart({ form, readOnly, change }: FormProps) {
  const trial = useAction({ mutationFn: runSelect });
  return (
    <>
      <SelectFields value={form} readOnly={readOnly} onChange={change} />
      {!readOnly && (
        <Group gap="xs">
          <Button variant="default" loading={trial.isPending} onClick={() => trial.mutate(form)}>
            Try it
          </Button>
          {trial.error && (
            <span className="bad" role="alert">
              {trial.error.message}
            </span>
          )}
        </Group>
      )}
      {trial.data && <RowTable rows={trial.data.rows} />}
    </>
  );
}

export function Rows(props: FormProps) {
  const { form, readOnly, change } = props;
  return (
    <div className="sections program-row-set">
      <Group gap="xs" align="end">
        <Choice
          label="Row set"
          description="The messages are sent once for each row, and its columns are markers."
          disabled={readOnly}
          fixed={SOURCES}
          {...bindInputs(form, change).text("rowSource")}
        />
        {form.rowSource === "table" && !readOnly && <Imports {...props} />}
      </Group>
      {form.rowSource === "table" && (
        <RowTable rows={form.rows} onChange={readOnly ? undefined : (rows) => change({ rows })} />
      )}
      {form.rowSource === "select" && <SelectAtStart {...props} />}
    </div>
  );
}
