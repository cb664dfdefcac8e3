import { useQuery } from "@tanstack/react-query";
import { useKinds } from "../../../api/kinds";
import { apiQuery, useMe } from "../../../api/queries";
import type { BusKind, BusList } from "../../../api/types";
import type { Values } from "../api";
import type { FormProps } from "../form";
import { KeyValueEditor } from "../KeyValueEditor";
import { Choice } from "./inputs";

/** Where to connect, with nothing filled in. */
function firstSettings(kind: BusKind | undefined): Values {
  const needed = kind?.options.filter(({ required }) => required) ?? [];
  const offered = needed.length > 0 ? needed : (kind?.options ?? []);
  return { kind: kind?.name ?? "", ...Object.fromEntries(offered.map(({ name }) => [name, ""])) };
}

export function Connection({ form, change }: FormProps) {
  const isAdmin = useMe()?.role === "admin";
  const buses = useQuery(apiQuery<BusList>("/buses", { limit: 1000 })).data?.items ?? [];
  const { kind = "", ...options } = form.transport;
  const kinds = useKinds()?.filter((each) => each.options.length > 0) ?? [];
  const named = (wanted: string) => kinds.find(({ name }) => name === wanted.toLowerCase());
  const isReadOnlyBus = buses.some(({ name, writable }) => name === form.bus && !writable);
  return (
    <>
      <Choice
        label="Bus"
        named={buses}
        fixed={isAdmin || kind ? { "": "Transport settings of its own" } : {}}
        value={form.bus}
        error={
          isReadOnlyBus &&
          (form.kind === "publisher" || form.responses.length > 0) &&
          "This bus is read-only, so the program cannot send. An admin can make it writable."
        }
        onChange={(bus) => change({ bus, ...(!bus && !kind && { transport: firstSettings(kinds[0]) }) })}
      />
      {!form.bus && kinds.length > 0 && (
        <>
          <Choice
            label="Kind of bus"
            description="The settings have the names that a bus has in YAML. A secret is stored encrypted."
            disabled={!isAdmin}
            fixed={Object.fromEntries(kinds.map(({ name, title }) => [name, title]))}
            value={kind}
            onChange={(chosen) => change({ transport: firstSettings(named(chosen)) })}
          />
          <KeyValueEditor
            noun="setting"
            value={options}
            readOnly={!isAdmin}
            entry={(name) => {
              const option = named(kind)?.options.find((each) => each.name === name);
              return option?.document ? "lines" : option?.secret ? "secret" : undefined;
            }}
            onChange={(changed) => change({ transport: { ...changed, kind } })}
          />
        </>
      )}
    </>
  );
}
