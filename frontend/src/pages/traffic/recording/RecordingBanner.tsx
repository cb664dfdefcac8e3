import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { apiQuery } from "../../../api/queries";
import type { RecordingInfo } from "../../../api/types";
import { Link } from "../../../components/Link";
import { counted } from "../../../lib/format";
import { siteUrl } from "../../../lib/site";
import { Gaps, RecordingState, Span } from "../../recordings/labels";
import { recordingPath, sectionUrl } from "../../recordings/links";
import type { TrafficView } from "../view";
import "../../recordings/recordings.css";

const REFRESH_MS = 2000;

export function RecordingBanner({ view, onReload }: { view: TrafficView; onReload(): void }) {
  const { bus, recording, incident } = view;
  const { data } = useQuery({
    ...apiQuery<RecordingInfo>(recordingPath(recording)),
    refetchInterval: ({ state }) => (state.error || state.data?.state === "ended" ? false : REFRESH_MS),
  });
  return (
    <div className="banner recording-banner" data-tone="accent" data-testid="recording-banner">
      <b>{incident ? `Evidence of incident ${incident}` : `Recording: ${data?.name ?? recording}`}</b>
      {data && (
        <>
          <span className="dim">{counted(data.messages, "message")}</span>
          <span className="dim">{data.earliest && <Span {...data} />}</span>
          <Gaps {...data} />
        </>
      )}
      {data && data.state !== "ended" && (
        <>
          <RecordingState {...data} />
          <Button size="compact-xs" variant="default" onClick={onReload}>
            Show the newest
          </Button>
        </>
      )}
      <Link className="push" href={incident ? siteUrl("alerts", { incident }) : sectionUrl("recordings")}>
        {incident ? "Back to the incident" : "All recordings"}
      </Link>
      <Link href={siteUrl("traffic", { bus })}>Live messages</Link>
    </div>
  );
}
