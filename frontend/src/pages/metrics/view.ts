/** The Metrics page's state, as its address spells it. */

import type { HierarchyInfo, MeasurementInfo, SchemaInfo } from "../../api/types";
import { changeAddress, type Step, useAddress } from "../../lib/address";
import { siteUrl } from "../../lib/site";
import { between, DAY, HOUR, MINUTE, type TimeRange } from "../../metrics/range";

export function readView(query: URLSearchParams) {
  const text = (name: string) => query.get(name) ?? "";
  return {
    /** schema/cube/hierarchy, or only a schema. */
    hierarchy: text("hierarchy"),
    tab: text("tab"),
    path: query.getAll("path"),
    last: text("last"),
    since: text("since"),
    until: text("until"),
    /** `since/until` for each step into the range, so that the breadcrumb can lead back. */
    zoom: query.getAll("zoom"),
    measurement: text("measurement"),
    level: text("level"),
    sort: text("sort"),
    ascending: query.has("ascending"),
    lines: query.getAll("lines"),
    more: query.has("more"),
    nodes: text("nodes"),
    where: text("where"),
  };
}

export type MetricsView = ReturnType<typeof readView>;

export function useView(): MetricsView {
  return useAddress(({ searchParams }) => readView(searchParams));
}

export function changeView(changes: Partial<MetricsView>, step: Step = "replace"): void {
  changeAddress(changes, step);
}

export function viewUrl(view: Partial<MetricsView> = {}): string {
  return siteUrl("metrics", view);
}

/** A hierarchy, and the key and range that are in view. */
export interface Scope {
  schema: SchemaInfo;
  hierarchy: HierarchyInfo;
  view: MetricsView;
  range: TimeRange;
}

export function timeLevels({ levels }: HierarchyInfo) {
  return levels.filter(({ slot, computed }) => slot && computed);
}

export function hasTime({ levels }: HierarchyInfo): boolean {
  return levels.some(({ slot }) => slot);
}

export function measurementsOf(schema: SchemaInfo, names: readonly string[]): MeasurementInfo[] {
  return names.flatMap((name) => schema.measurements.find((each) => each.name === name) ?? []);
}

const USUAL_SECONDS = { second: 15 * MINUTE, minute: HOUR, hour: DAY, day: 30 * DAY };

function usualSeconds({ levels }: HierarchyInfo): number {
  const finest = Object.entries(USUAL_SECONDS).find(([unit]) =>
    levels.some(({ slot }) => slot?.includes(unit)),
  );
  return finest?.[1] ?? 365 * DAY;
}

export function zoomRange(zoom: string): TimeRange {
  const [since = "", until = ""] = zoom.split("/");
  return between(since, until);
}

export function rangeOf({ last, since, until, zoom }: MetricsView, hierarchy: HierarchyInfo): TimeRange {
  const innermost = zoom.at(-1);
  if (innermost) return zoomRange(innermost);
  return { last: /^[1-9]\d{0,8}$/.test(last) ? Number(last) : usualSeconds(hierarchy), since, until };
}

export function zoomedInto({ zoom }: MetricsView, { since, until }: TimeRange, level = "") {
  const step = `${since}/${until}`.replaceAll(".000000+00:00", "Z");
  return { zoom: zoom.at(-1) === step ? zoom : [...zoom, step], level };
}

export function chooseRange({ last, since, until }: TimeRange): void {
  changeView({ last: since ? "" : String(last), since, until, zoom: [], level: "" }, "push");
}
