import { Button, Group, Progress } from "@mantine/core";
import { useAction } from "../../../api/actions";
import { requestExact } from "../../../api/exact";
import { useTopic } from "../../../api/live";
import { useMayOperate } from "../../../api/queries";
import type { ReplayInfo } from "../../../api/types";
import { Empty } from "../../../components/Empty";
import { Link } from "../../../components/Link";
import { Loading } from "../../../components/Loading";
import { type Column, NOTHING, StatusTable } from "../../../components/lists/StatusTable";
import { Time } from "../../../components/Time";
import { formatCount } from "../../../lib/format";
import { notifyFailure } from "../../../lib/notifications";
import { siteUrl } from "../../../lib/site";
import { sectionUrl } from "../links";
import "../recordings.css";

const TONES: Record<ReplayInfo["state"], string> = {
  starting: "warn",
  running: "good",
  failing: "bad",
  paused: "warn",
  stopping: "warn",
  stopped: "idle",
  finished: "idle",
};

function ReplayProgress({ source, state, sent, skipped, left_out, total }: ReplayInfo) {
  return (
    <>
      <Progress
        size="sm"
        my={4}
        aria-label={`Progress of ${source}`}
        color={TONES[state] === "idle" ? "gray" : undefined}
        value={(100 * (sent + skipped + left_out)) / total}
      />
      <span className="aside">
        {formatCount(sent)} of {formatCount(total)} sent
      </span>
      {left_out > 0 && <span className="warn">, {formatCount(left_out)} left out</span>}
      {skipped > 0 && <span className="warn">, {formatCount(skipped)} skipped</span>}
    </>
  );
}

function Controls({ id, state }: ReplayInfo) {
  const steer = useAction({
    mutationFn: (wish: string) => requestExact("PATCH", `/replays/${id}`, { state: wish }),
    onError: (error) => notifyFailure("The replay was not changed", error),
  });
  if (["stopping", "stopped", "finished"].includes(state)) return null;
  const look = { size: "compact-xs", variant: "default" };
  return (
    <Group gap={4} justify="end" wrap="nowrap">
      <Button {...look} onClick={() => steer.mutate(state === "paused" ? "running" : "paused")}>
        {state === "paused" ? "Resume" : "Pause"}
      </Button>
      <Button {...look} onClick={() => steer.mutate("stopped")}>
        Stop
      </Button>
    </Group>
  );
}

const COLUMNS: Column<ReplayInfo>[] = [
  {
    title: "Source",
    cell: ({ source, created, owner }) => (
      <>
        {source}
        <div className="aside">
          <Time iso={created} />, by {owner}
        </div>
      </>
    ),
  },
  {
    title: "Sent to",
    cell: ({ bus, rewrites, control_subjects }) => (
      <>
        <Link href={siteUrl("traffic", { bus })}>{bus}</Link>
        <div className="aside mono replay-rewrites">
          {[
            ...rewrites.map(({ pattern, to }) => `${pattern} → ${to}`),
            ...control_subjects.map((pattern) => `with ${pattern}`),
          ].join("\n")}
        </div>
      </>
    ),
  },
  {
    title: "Speed",
    width: 90,
    cell: ({ speed }) => (speed === 0 ? "full speed" : speed === 1 ? "original" : `${speed}×`),
  },
  {
    title: "State",
    width: 110,
    cell: ({ state }) => (
      <span className="state" data-tone={TONES[state]}>
        {state}
      </span>
    ),
  },
  { title: "Progress", width: 250, cell: (replay) => <ReplayProgress {...replay} /> },
  {
    title: "Note",
    cell: ({ note, state }) =>
      note ? <span className={state === "failing" ? "bad" : "warn"}>{note}</span> : NOTHING,
  },
];
const CONTROLS: Column<ReplayInfo> = { title: "", width: 150, cell: (replay) => <Controls {...replay} /> };

export function Replays() {
  const mayOperate = useMayOperate();
  const { frame, problem } = useTopic("replays", {});
  if (problem) return <Empty title="The replays cannot be listed">{problem.detail}</Empty>;
  if (!frame) return <Loading />;
  return (
    <div className="sections">
      <StatusTable
        title="Replays"
        columns={mayOperate ? [...COLUMNS, CONTROLS] : COLUMNS}
        rows={frame.items}
        keyOf={({ id }) => String(id)}
        empty={
          <Empty title="Nothing has been replayed">
            <span>
              An operator can send <Link href={sectionUrl("recordings")}>a recording</Link> or a saved list to
              a writable bus, with Replay.
            </span>
          </Empty>
        }
      />
    </div>
  );
}
