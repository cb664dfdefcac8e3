import { postJson } from "../../api/http";
import type { WatchInfo, WatchList } from "../../api/types";
import { viewUrl } from "./view";

export const TRAFFIC_SCHEMA = "BusTraffic";
export const WATCHED = `${TRAFFIC_SCHEMA}/Messages/Watched`;
export const WATCHES_PATH = "/metrics/watches";

export function addWatch(watch: WatchInfo): Promise<WatchList> {
  return postJson(WATCHES_PATH, watch);
}

export function watchUrl({ bus, subject }: WatchInfo): string {
  return viewUrl({ hierarchy: WATCHED, path: [JSON.stringify(bus), JSON.stringify(subject)] });
}
