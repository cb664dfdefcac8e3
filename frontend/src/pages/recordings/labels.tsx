/** How a recording reads, in the table and above its messages. */

import type { RecordingInfo } from "../../api/types";
import { NOTHING } from "../../components/lists/StatusTable";
import { Time } from "../../components/Time";
import { counted } from "../../lib/format";

const TONES = { starting: "warn", recording: "good", failing: "bad", ended: "idle" } as const;

export function RecordingState({ state }: RecordingInfo) {
  return (
    <span className="state" data-tone={TONES[state]}>
      {state}
    </span>
  );
}

export function Span({ earliest, latest }: RecordingInfo) {
  if (!earliest || !latest) return NOTHING;
  return (
    <span className="recording-span">
      <Time iso={earliest} /> – <Time iso={latest} />
    </span>
  );
}

export function Gaps({ gaps }: RecordingInfo) {
  if (gaps === 0) return null;
  return (
    <span className="tag recording-gaps" title="Messages may be missing. The list marks each place.">
      {counted(gaps, "gap")}
    </span>
  );
}
