import { postJson } from "../../api/http";
import type { WatchList, WatchSpec } from "../../api/types";
import { viewUrl } from "./view";

export const TRAFFIC_SCHEMA = "BusTraffic";
export const WATCHED = `${TRAFFIC_SCHEMA}/Messages/Watched`;
export const WATCHES_PATH = "/metrics/watches";

export function addWatch(watch: WatchSpec): Promise<WatchList> {
  return postJson(WATCHES_PATH, watch);
}

export function watchUrl({ bus, subject }: WatchSpec): string {
  return viewUrl({ hierarchy: WATCHED, path: [JSON.stringify(bus), JSON.stringify(subject)] });
}
