import { useQuery } from "@tanstack/react-query";
import { apiQuery, useMe } from "../../../api/queries";
import type { BusList } from "../../../api/types";
import type { Values } from "../api";
import type { FormProps } from "../form";
import { KeyValueEditor } from "../KeyValueEditor";
import { Choice } from "./inputs";

const KINDS = { nats: "NATS", mqtt: "MQTT", redis: "Redis", rendezvous: "Rendezvous" };
const SECRETS = ["password", "token", "nkey"];
const DOCUMENTS = ["creds", "ca", "certificate", "key"];

function firstSettings(kind: string): Values {
  return kind === "rendezvous" ? { kind, service: "", network: "", daemon: "" } : { kind, url: "" };
}

export function Connection({ form, change }: FormProps) {
  const isAdmin = useMe()?.role === "admin";
  const buses = useQuery(apiQuery<BusList>("/buses", { limit: 1000 })).data?.items ?? [];
  const { kind = "", ...options } = form.transport;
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
        onChange={(bus) => change({ bus, ...(!bus && !kind && { transport: firstSettings("nats") }) })}
      />
      {!form.bus && (
        <>
          <Choice
            label="Kind of bus"
            description="The settings have the names that a bus has in YAML. A secret is stored encrypted."
            disabled={!isAdmin}
            fixed={KINDS}
            value={kind}
            onChange={(chosen) => change({ transport: firstSettings(chosen) })}
          />
          <KeyValueEditor
            noun="setting"
            value={options}
            readOnly={!isAdmin}
            entry={(name) =>
              SECRETS.includes(name) ? "secret" : DOCUMENTS.includes(name) ? "lines" : undefined
            }
            onChange={(changed) => change({ transport: { ...changed, kind } })}
          />
        </>
      )}
    </>
  );
}
