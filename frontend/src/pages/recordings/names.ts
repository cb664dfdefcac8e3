import { truncate } from "../../lib/format";
import { wallClock, type Zone } from "../../lib/time";

/** Names must differ, so the offered one ends in the present time. */
export function defaultName(about: string, zone: Zone): string {
  const { date, clock } = wallClock(Date.now(), zone);
  return `${truncate(about, 80)} ${date} ${clock.replaceAll(":", ".")}`;
}
