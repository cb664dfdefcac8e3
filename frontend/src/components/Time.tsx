import { formatShortTime } from "../lib/time";
import { useZone } from "../lib/time/zone";

export function Time({ iso }: { iso: string }) {
  return <time dateTime={iso}>{formatShortTime(iso, useZone())}</time>;
}
