import { Button } from "@mantine/core";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { requestExact } from "../../api/exact";
import { STREAM, useKindOfBus } from "../../api/kinds";
import { useTopic } from "../../api/live";
import { useMe } from "../../api/queries";
import type { CertifiedListener, CorrespondentInfo } from "../../api/types";
import { Empty } from "../../components/Empty";
import { Link } from "../../components/Link";
import { Loading } from "../../components/Loading";
import { type Column, NOTHING, StatusTable } from "../../components/lists/StatusTable";
import { formatAge, formatCount } from "../../lib/format";
import { notifyFailure } from "../../lib/notifications";
import { siteUrl } from "../../lib/site";
import "../recordings/recordings.css";

type Listener = CertifiedListener & { of: CorrespondentInfo };

function Tone({ tone, children }: { tone: string; children: string }) {
  return (
    <span className="state" data-tone={tone}>
      {children}
    </span>
  );
}

function Count({ value, className }: { value: number; className?: string }) {
  return value ? <span className={className}>{formatCount(value)}</span> : NOTHING;
}

function Remove({ name, of, unconfirmed, is_being_removed }: Listener) {
  const [isAsked, setAsked] = useState(false);
  const remove = useAction({
    mutationFn: () =>
      requestExact("DELETE", `/correspondents/${of.id}/listeners/${encodeURIComponent(name)}`),
    onError: (error) => notifyFailure("The listener was not removed", error),
  });
  if (is_being_removed) return <span className="aside">being removed</span>;
  return (
    <Button
      size="compact-xs"
      variant={isAsked ? "filled" : "default"}
      color="red"
      onBlur={() => setAsked(false)}
      onClick={() => (isAsked ? remove.mutate() : setAsked(true))}
    >
      {isAsked ? `Remove, and give up ${formatCount(unconfirmed)}` : "Remove…"}
    </Button>
  );
}

function Holder({ component }: { component: string }) {
  const [kind, program] = component.split(":");
  const text = component.replace(":", " ");
  return kind === "program" ? (
    <Link href={siteUrl("workbench", { view: "programs", program })}>{text}</Link>
  ) : (
    text
  );
}

const CORRESPONDENTS: Column<CorrespondentInfo>[] = [
  {
    title: "Name",
    cell: ({ name, component, bus }) => (
      <>
        {name}
        <div className="aside">
          <Holder component={component} />, on {bus}
        </div>
      </>
    ),
  },
  {
    title: "State",
    cell: ({ state, problem }) => (
      <>
        <Tone tone={state === "running" ? "good" : problem ? "bad" : "idle"}>{state}</Tone>
        <div className="aside">{problem}</div>
      </>
    ),
  },
  {
    title: "Ledger",
    cell: ({ ledger, host }) =>
      ledger ? (
        <span title={ledger}>
          {ledger.split("/").at(-1)}
          <div className="aside">last used on {host}</div>
        </span>
      ) : (
        "in memory"
      ),
  },
  {
    title: "Through or from",
    cell: ({ [STREAM]: stream, bus, senders }) =>
      stream ? <DurableStream bus={bus} name={stream} /> : senders.join(", ") || NOTHING,
  },
  {
    title: "Uncertified",
    width: 110,
    numeric: true,
    cell: ({ uncertified }) => <Count value={uncertified} className="warn" />,
  },
];

function DurableStream({ bus, name }: { bus: string; name: string }) {
  return `${useKindOfBus(bus)?.durable_delivery?.title ?? "Stream"} ${name}`;
}

const LISTENERS: Column<Listener>[] = [
  { title: "Sender", cell: ({ of }) => of.name },
  {
    title: "Listener",
    cell: ({ name, patterns }) => (
      <>
        {name}
        <div className="aside">{patterns.join(", ") || "registered beforehand"}</div>
      </>
    ),
  },
  {
    title: "State",
    width: 120,
    cell: ({ is_present, unconfirmed }) => (
      <Tone tone={is_present ? "good" : "bad"}>
        {unconfirmed ? (is_present ? "receiving" : "away") : "up to date"}
      </Tone>
    ),
  },
  { title: "Unconfirmed", width: 110, numeric: true, cell: (each) => <Count value={each.unconfirmed} /> },
  {
    title: "Oldest",
    width: 100,
    numeric: true,
    cell: (each) => (each.oldest ? formatAge(each.oldest_age_seconds * 1000) : NOTHING),
  },
  { title: "Confirmed", width: 110, numeric: true, cell: (each) => <Count value={each.confirmed} /> },
  {
    title: "Failed",
    width: 90,
    numeric: true,
    cell: (each) => <Count value={each.failed} className="bad" />,
  },
];
const REMOVAL: Column<Listener> = {
  title: "",
  width: 210,
  numeric: true,
  cell: (each) => <Remove {...each} />,
};

export function Correspondents() {
  const isAdmin = useMe()?.role === "admin";
  const { frame, problem } = useTopic("correspondents", {});
  if (problem) return <Empty title="The correspondents cannot be listed">{problem.detail}</Empty>;
  if (!frame) return <Loading />;
  const listeners = frame.items.flatMap((of) => of.listeners.map((each) => ({ ...each, of })));
  return (
    <div className="sections">
      <StatusTable
        title="Correspondents"
        columns={CORRESPONDENTS}
        rows={frame.items}
        keyOf={({ id }) => String(id)}
        empty={
          <Empty title="Nothing is certified">
            Tick Certified for an adapter in the admin pages, or for a program in its properties.
          </Empty>
        }
      />
      {listeners.length > 0 && (
        <StatusTable
          title="Listeners"
          columns={isAdmin ? [...LISTENERS, REMOVAL] : LISTENERS}
          rows={listeners}
          keyOf={({ of, name }) => `${of.id} ${name}`}
          empty={null}
        />
      )}
    </div>
  );
}
