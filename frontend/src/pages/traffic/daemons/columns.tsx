import type { DaemonHost, DataLoss, Listener } from "../../../api/types";
import { Link } from "../../../components/Link";
import { type Column, NOTHING } from "../../../components/lists/StatusTable";
import { StateLabel } from "../../../components/StateLabel";
import { Time } from "../../../components/Time";
import { formatAge, formatBytes, formatCount, formatRate } from "../../../lib/format";
import { siteUrl } from "../../../lib/site";

// Two reports of a real daemon, and a little more.
const SILENT_MS = 200_000;

const ABSENT = <span title="The daemon does not report this">{NOTHING}</span>;

function flow(title: string, direction: "sent" | "received"): Column<DaemonHost> {
  return {
    title,
    numeric: true,
    cell({ rates, stopped }) {
      const [messages, bytes] = [rates[`messages_${direction}`], rates[`bytes_${direction}`]];
      return (
        <>
          {messages === undefined ? (stopped ? NOTHING : ABSENT) : `${formatRate(messages)}/s`}
          {bytes !== undefined && <div className="aside">{formatBytes(Math.round(bytes))}/s</div>}
        </>
      );
    },
  };
}

/** The total since the daemon started, and below it the rate while it is rising. */
function trouble(title: string, counter: string, tone: "warn" | "bad"): Column<DaemonHost> {
  return {
    title,
    numeric: true,
    cell({ totals, rates, stopped }) {
      const [total, rate] = [totals[counter], rates[counter]];
      if (total === undefined) return stopped ? NOTHING : ABSENT;
      return (
        <div className={total ? tone : "dim"} data-counter={counter}>
          {total ? <b>{formatCount(total)}</b> : 0}
          {rate ? <div className="daemons-rising">+{rate < 0.1 ? rate : formatRate(rate)}/s</div> : null}
        </div>
      );
    },
  };
}

function HostName({ address, version, uptime_seconds }: DaemonHost) {
  const facts = [
    version && `version ${version}`,
    uptime_seconds !== null && `up ${formatAge(uptime_seconds * 1000)}`,
  ];
  return (
    <>
      <b>{address}</b>
      <div className="aside">{facts.filter(Boolean).join(", ")}</div>
    </>
  );
}

export function hostColumns(nowMs: number): Column<DaemonHost>[] {
  const ageMs = ({ last_seen }: DaemonHost) => nowMs - Date.parse(last_seen);
  const stateOf = (host: DaemonHost) =>
    host.stopped ? "stopped" : ageMs(host) > SILENT_MS ? "silent" : "running";
  return [
    { title: "Host", width: 220, cell: (host) => <HostName {...host} /> },
    { title: "State", width: 100, cell: (host) => <StateLabel state={stateOf(host)} /> },
    { title: "Last report", numeric: true, cell: (host) => `${formatAge(ageMs(host))} ago` },
    {
      title: "Clients",
      width: 80,
      numeric: true,
      cell: ({ clients }) => (clients === null ? NOTHING : formatCount(clients)),
    },
    flow("Sent", "sent"),
    flow("Received", "received"),
    trouble("Retransmitted", "retransmitted", "warn"),
    trouble("Packets missed", "packets_missed", "warn"),
    trouble("Inbound loss", "inbound_loss", "bad"),
    trouble("Outbound loss", "outbound_loss", "bad"),
  ];
}

export function listenerColumns(bus: string): Column<Listener>[] {
  return [
    {
      title: "Pattern",
      cell: ({ pattern }) => (
        <Link className="mono" href={siteUrl("traffic", { bus, subject: pattern })} title="Show its traffic">
          {pattern}
        </Link>
      ),
    },
    { title: "User", width: 120, cell: ({ user }) => user || NOTHING },
    { title: "Host", width: 136, cell: ({ host }) => host || NOTHING },
    { title: "Session", width: 230, cell: ({ session }) => <span className="mono dim">{session}</span> },
  ];
}

export const LOSS_COLUMNS: Column<DataLoss>[] = [
  { title: "Time", width: 104, cell: ({ time }) => <Time iso={time} /> },
  { title: "Advisory", cell: ({ text }) => <span className="bad">{text}</span> },
];
