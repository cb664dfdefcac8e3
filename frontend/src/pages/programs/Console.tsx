import { Progress } from "@mantine/core";
import { useWords, type Words } from "../../api/kinds";
import { useTopic } from "../../api/live";
import { Empty } from "../../components/Empty";
import { Link } from "../../components/Link";
import { Loading } from "../../components/Loading";
import { type Column, StatusTable } from "../../components/lists/StatusTable";
import { Time } from "../../components/Time";
import { formatCount, formatElapsed, formatRate } from "../../lib/format";
import { siteUrl } from "../../lib/site";
import type { ConsoleMessage, Kind, LogLine, ProgramConsole } from "./api";
import { Backlog } from "./Backlog";
import { isActive } from "./ProgramState";

type Counter = keyof ProgramConsole["counters"];

const LISTENING: Counter[] = ["received", "sent", "skipped", "dropped", "errors"];
const COUNTERS: Record<Kind, Counter[]> = {
  publisher: ["sent", "answered", "timed_out", "mismatched", "errors"],
  subscriber: LISTENING,
  simulator: LISTENING,
};
const TONES: Partial<Record<Counter | LogLine["level"], string>> = {
  timed_out: "warn",
  skipped: "warn",
  left_out: "warn",
  dropped: "warn",
  warning: "warn",
  mismatched: "bad",
  errors: "bad",
  error: "bad",
};

const LOG: Column<LogLine>[] = [
  { title: "Time", width: 130, cell: ({ time }) => <Time iso={time} /> },
  {
    title: "What happened",
    cell: ({ level, text, repeats }) => (
      <span className={TONES[level]}>
        {level !== "info" && <span className="tag">{level}</span>} {text}{" "}
        {repeats > 1 && <span className="tag">{formatCount(repeats)} times</span>}
      </span>
    ),
  },
];

function clipped(text: string, className = "") {
  return (
    <div className={`clip mono ${className}`} title={text}>
      {text}
    </div>
  );
}

const messageColumns = (words: Words): Column<ConsoleMessage>[] => [
  { title: "Time", width: 130, cell: ({ time }) => <Time iso={time} /> },
  { title: "Direction", width: 85, cell: ({ direction }) => direction },
  { title: words.Subject, width: 200, cell: ({ subject }) => clipped(subject, "program-subject") },
  { title: `Reply ${words.subject}`, width: 120, cell: ({ reply }) => clipped(reply, "dim") },
  { title: "Format", width: 95, cell: ({ format }) => <span className="dim">{format}</span> },
  { title: "Payload", cell: ({ preview }) => clipped(preview) },
];

function Figure({ label, tone, children }: { label: string; tone?: string; children: string }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd className={tone} data-testid={label}>
        {children}
      </dd>
    </div>
  );
}

function Figures({ kind, counters, rate, latency_ms }: ProgramConsole) {
  const names: Counter[] = counters.left_out ? [...COUNTERS[kind], "left_out"] : COUNTERS[kind];
  return (
    <dl className="program-figures">
      {names.map((name) => (
        <Figure key={name} label={name.replace("_", " ")} tone={counters[name] ? TONES[name] : undefined}>
          {formatCount(counters[name])}
        </Figure>
      ))}
      <Figure label="per second">{formatRate(rate)}</Figure>
      {Object.entries(latency_ms).map(([name, milliseconds]) => (
        <Figure key={name} label={`latency ${name}`}>
          {formatElapsed(Math.round(milliseconds * 1000))}
        </Figure>
      ))}
    </dl>
  );
}

export function Console({ name }: { name: string }) {
  const words = useWords();
  const { frame, problem } = useTopic("program", { name });
  if (problem) return <Empty title="The console cannot be shown">{problem.detail}</Empty>;
  if (!frame) return <Loading />;
  const { bus, owner, description, state, recording, recording_bus } = frame;
  const { position, total } = frame.counters;
  return (
    <>
      {frame.problem && (
        <div className="banner" data-tone="bad" role="alert">
          {frame.problem}
        </div>
      )}
      <Backlog {...frame} />
      <div className="sections program-console">
        <div className="dim">
          {description && <div>{description}</div>}
          {bus ? (
            <>
              On the bus <Link href={siteUrl("traffic", { bus })}>{bus}</Link>
            </>
          ) : (
            "On a connection of its own"
          )}
          {owner && `, made by ${owner}`}.{" "}
          {recording !== null && (
            <Link href={siteUrl("traffic", { bus: recording_bus, recording })}>Browse its recording</Link>
          )}
        </div>
        <Figures {...frame} />
        {total > 0 && (
          <div className="program-progress">
            <Progress aria-label="Progress" value={(100 * position) / total} />
            <span className="number dim">
              {formatCount(position)} of {formatCount(total)}
            </span>
          </div>
        )}
        <StatusTable
          title="Log"
          columns={LOG}
          rows={frame.log}
          keyOf={(_, index) => String(index)}
          empty={<Empty title={isActive(state) ? "Nothing has happened yet" : "It has not run yet"} />}
        />
        <StatusTable
          title="Latest messages"
          columns={messageColumns(words)}
          rows={frame.messages}
          keyOf={(_, index) => String(index)}
          empty={<Empty title="No messages">What it sends and receives appears here while it runs.</Empty>}
        />
      </div>
    </>
  );
}
