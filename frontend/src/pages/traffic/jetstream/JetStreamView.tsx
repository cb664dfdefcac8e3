import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { memo, useEffect, useState } from "react";
import { busPath, getJson } from "../../../api/http";
import type { BusStatus, JetStreamList, JetStreamStream } from "../../../api/types";
import { Command, Empty } from "../../../components/Empty";
import { Loading } from "../../../components/Loading";
import { SidePane } from "../../../components/SidePane";
import { useFeed } from "../../../messages/useFeed";
import { DetailPane } from "../detail/DetailPane";
import { FilterBar } from "../FilterBar";
import { useTrafficKeys } from "../shortcuts";
import { changeView, filterOf, streamOf, type TrafficView } from "../view";
import { StreamList } from "./StreamList";
import { StreamMessages } from "./StreamMessages";
import "./jetstream.css";

// The bus's figures change every second, and these do not show them.
const MemoFilterBar = memo(FilterBar);
const MemoStreamList = memo(StreamList);
const MemoDetailPane = memo(DetailPane);

interface Props {
  bus: BusStatus;
  view: TrafficView;
}

async function loadStreams(bus: string, signal: AbortSignal): Promise<JetStreamStream[]> {
  const streams: JetStreamStream[] = [];
  for (let cursor: string | null = ""; cursor !== null; ) {
    const page: JetStreamList = await getJson(busPath(bus, "/jetstream"), { cursor, limit: 1000 }, signal);
    streams.push(...page.items);
    cursor = page.next;
  }
  return streams;
}

function Panes({ bus, view, streams, onReload }: Props & { streams: JetStreamStream[]; onReload(): void }) {
  const order = view.since || view.sequence ? "oldest" : "newest";
  const feed = useFeed({
    bus: bus.name,
    columns: view.column,
    ...filterOf(view),
    stored: { ...streamOf(view), order },
  });
  useTrafficKeys(view);
  const stream = streams.find(({ name }) => name === view.jetstream);
  return (
    <>
      <MemoFilterBar view={view} feed={feed} />
      <div className="traffic-panes">
        <SidePane label="JetStream streams" side="left" initialWidth={Math.max(240, innerWidth * 0.18)}>
          <MemoStreamList streams={streams} view={view} />
        </SidePane>
        <StreamMessages bus={bus} view={view} feed={feed} stream={stream} onReload={onReload} />
        <SidePane label="Message" side="right" initialWidth={innerWidth * 0.26}>
          <MemoDetailPane view={view} writable={bus.writable} />
        </SidePane>
      </div>
    </>
  );
}

/** Asks the NATS server only when the user does, since each question leaves an audit advisory there. */
export function JetStreamView({ bus, view }: Props) {
  const [reloads, setReloads] = useState(0);
  const { data: streams, ...query } = useQuery({
    queryKey: ["jetstream", bus.name],
    queryFn: ({ signal }) => loadStreams(bus.name, signal),
  });
  const first = streams?.[0]?.name;
  useEffect(() => {
    if (!view.jetstream && first) changeView({ jetstream: first });
  }, [view.jetstream, first]);

  function reload(): void {
    query.refetch();
    setReloads(reloads + 1);
  }

  const failure = query.error ?? query.failureReason;
  const again = (
    <Button variant="default" onClick={reload}>
      Ask again
    </Button>
  );
  if (failure && !streams) {
    return (
      <Empty title="The streams cannot be listed">
        <span>{failure.message}</span>
        {again}
      </Empty>
    );
  }
  if (streams?.length === 0) {
    return (
      <Empty title="This NATS account has no streams">
        A stream keeps what is published on its subjects. NATS's own command line makes one:
        <Command>{"nats stream add ORDERS --subjects 'orders.>'"}</Command>
        {again}
      </Empty>
    );
  }
  if (!streams || !view.jetstream) return <Loading />;
  return <Panes key={reloads} bus={bus} view={view} streams={streams} onReload={reload} />;
}
