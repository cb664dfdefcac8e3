import { CloseButton, TextInput } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { busPath } from "../../../api/http";
import { apiQuery } from "../../../api/queries";
import type { Daemons } from "../../../api/types";
import { Empty } from "../../../components/Empty";
import { IconSearch } from "../../../components/icons";
import { Loading } from "../../../components/Loading";
import { StatusTable } from "../../../components/lists/StatusTable";
import { counted } from "../../../lib/format";
import { changeView } from "../view";
import { hostColumns, LOSS_COLUMNS, listenerColumns } from "./columns";
import "./daemons.css";

const REFRESH_MS = 1000;

function ListenerSearch({ find }: { find: string }) {
  const clear = (
    <CloseButton size="xs" aria-label="Show all listeners" onClick={() => changeView({ find: "" })} />
  );
  return (
    <TextInput
      w={260}
      aria-label="Find a listener"
      placeholder="Find a pattern, user or host"
      leftSection={<IconSearch size={14} />}
      rightSection={find && clear}
      value={find}
      onChange={(event) => changeView({ find: event.currentTarget.value })}
    />
  );
}

export function DaemonsView({ bus, find }: { bus: string; find: string }) {
  const { data, dataUpdatedAt, error, failureReason } = useQuery({
    ...apiQuery<Daemons>(busPath(bus, "/daemons"), { search: find }),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });
  const failure = error ?? failureReason;
  if (!data && failure) return <Empty title="The daemons cannot be shown">{failure.message}</Empty>;
  if (!data) return <Loading />;
  return (
    <div className="daemons">
      {failure && (
        <div className="banner" role="alert" data-tone="bad">
          These figures are no longer updated. {failure.message}
        </div>
      )}
      {data.not_tracked > 0 && (
        <div className="banner" role="status" data-tone="warn">
          Past the limits, and not tracked: {counted(data.not_tracked, "host or listen", "hosts and listens")}
          .
        </div>
      )}
      <StatusTable
        title="Hosts"
        columns={hostColumns(dataUpdatedAt || Date.now())}
        rows={data.hosts}
        keyOf={({ address }) => address}
        empty={
          <Empty title="No daemon has reported yet">
            Real daemons report every 90 s, so a host can take that long to appear after the bus connects.
          </Empty>
        }
      />
      <div className="daemons-lists">
        <StatusTable
          title="Listeners"
          columns={listenerColumns(bus)}
          rows={data.listeners}
          keyOf={({ session, pattern }) => `${session} ${pattern}`}
          action={
            <>
              {data.listeners_omitted > 0 && (
                <span className="push warn">{counted(data.listeners_omitted, "more", "more")} not shown</span>
              )}
              <ListenerSearch find={find} />
            </>
          }
          empty={
            find ? (
              <Empty title="No listener matches" />
            ) : (
              <Empty title="No listener is known">A program appears here when it starts to listen.</Empty>
            )
          }
        />
        <StatusTable
          title="Slow consumers and data loss"
          columns={LOSS_COLUMNS}
          rows={data.losses}
          keyOf={({ time }, index) => `${time} ${index}`}
          empty={<Empty title="None has been reported" />}
        />
      </div>
    </div>
  );
}
