import { Button, Progress } from "@mantine/core";
import { useAction } from "../../api/actions";
import { postJson } from "../../api/http";
import { useMe } from "../../api/queries";
import type { ReplicaInfo, TableInfo } from "../../api/types";
import { StateLabel, TONES } from "../../components/StateLabel";
import { counted, formatCount } from "../../lib/format";
import { notify, notifyFailure } from "../../lib/notifications";
import { Count, Stat } from "../streams/details/stats";
import { tablePath } from "./view";

function MakeLeader({ table, replica: { worker, partition } }: Props) {
  const handOver = useAction({
    mutationFn: () => postJson(tablePath(table.name, "/handover"), { worker, partition }),
    onSuccess: () => notify(`Leadership is passing to ${worker}`),
    onError: (error) => notifyFailure("Leadership was not handed over", error),
  });
  return (
    <Button size="compact-xs" variant="subtle" loading={handOver.isPending} onClick={() => handOver.mutate()}>
      Make leader
    </Button>
  );
}

function CatchingUp({ loaded, all }: { loaded: number; all: number }) {
  return (
    <div>
      Catching up: {formatCount(loaded)} of {counted(all, "row")}
      <Progress size="sm" value={all ? (100 * loaded) / all : 0} aria-label="Catching up" />
    </div>
  );
}

interface Props {
  table: TableInfo;
  replica: ReplicaInfo;
}

function Replica({ table, replica }: Props) {
  const { worker, zone, role, state, position, lag, checksum, loading, repairs, last_error } = replica;
  const mayLead = useMe()?.role === "admin" && role === "follower" && state === "running";
  return (
    <li className="replica" data-role={role}>
      <header>
        <strong className="clip" title={worker}>
          {worker}
        </strong>
        <span className="tag">{role}</span>
        <span className="push">
          {mayLead ? <MakeLeader table={table} replica={replica} /> : <StateLabel state={state} />}
        </span>
      </header>
      <dl className="facts">
        <Stat title="Position">{formatCount(position)}</Stat>
        <Stat title="Lag">{formatCount(lag)}</Stat>
        <Stat title="Checksum">
          <span className="clip mono" title={checksum}>
            {checksum.slice(0, 8) || "–"}
          </span>
        </Stat>
        <Stat title="Zone">{zone || <span className="faint">none</span>}</Stat>
        {repairs > 0 && (
          <Stat title="Repairs">
            <Count of={repairs} />
          </Stat>
        )}
      </dl>
      {loading && <CatchingUp loaded={loading[0]} all={loading[1]} />}
      {last_error && <span className={TONES[state] === "good" ? "dim" : "bad"}>{last_error}</span>}
    </li>
  );
}

export function Replicas({ table }: { table: TableInfo }) {
  const partitions = Array.from({ length: table.partitions }, (_, number) => number);
  return partitions.map((partition) => {
    const title = table.partitions > 1 ? `Replicas of partition ${partition}` : "Replicas";
    const replicas = table.replicas
      .filter((each) => each.partition === partition)
      .sort((a, b) => a.worker.localeCompare(b.worker));
    return (
      <section key={partition} aria-label={title}>
        <h3>{title}</h3>
        <ul className="table-list">
          {replicas.map((replica) => (
            <Replica key={replica.worker} table={table} replica={replica} />
          ))}
        </ul>
        {replicas.length === 0 && <span className="faint">None is running</span>}
      </section>
    );
  });
}
