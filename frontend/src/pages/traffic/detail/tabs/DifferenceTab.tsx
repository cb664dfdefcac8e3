import { Anchor } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { messagePath } from "../../../../api/http";
import { apiQuery } from "../../../../api/queries";
import type { Comparison } from "../../../../api/types";
import { Empty } from "../../../../components/Empty";
import { Loading } from "../../../../components/Loading";
import { counted, formatElapsed } from "../../../../lib/format";
import { epochSeconds } from "../../../../lib/time";
import { selectMessage, sourceOf } from "../../view";
import type { DetailProps } from "../props";

export function DifferenceTab({ view, message }: DetailProps) {
  const { data, error } = useQuery(
    apiQuery<Comparison>(messagePath(view.bus, message.id, "/difference"), sourceOf(view)),
  );
  if (!data && !error) return <Loading />;
  if (!data?.previous) return <Empty title="Nothing to compare with">{error?.message ?? data?.reason}</Empty>;
  const { previous, changes, changes_omitted, reason } = data;
  const elapsed = Math.round((epochSeconds(message.time) - epochSeconds(previous.time)) * 1e6);
  return (
    <div className="detail-scroll">
      <p className="detail-lead">
        {reason ?? (changes.length ? counted(changes.length + changes_omitted, "change") : "No change")} since{" "}
        <Anchor component="button" inherit c="var(--subject)" onClick={() => selectMessage(previous.id)}>
          the previous message
        </Anchor>
        , {formatElapsed(elapsed)} earlier
      </p>
      {changes.map(({ path, kind, before, after }) => (
        <div key={`${kind} ${path}`} className="change mono" data-testid="change">
          <span>
            {path} {kind !== "changed" && <span className="tag">{kind}</span>}
          </span>
          <span>
            {before !== null && <del>{before}</del>}
            {kind === "changed" && <span className="faint"> → </span>}
            {after !== null && <ins>{after}</ins>}
          </span>
        </div>
      ))}
      {changes_omitted > 0 && <p className="warn">{counted(changes_omitted, "more change")} not listed</p>}
    </div>
  );
}
