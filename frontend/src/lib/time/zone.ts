import { Store, useStore } from "../store";
import type { Zone } from "./index";

const STORAGE_KEY = "busboard-zone";

const zone = new Store<Zone>(localStorage.getItem(STORAGE_KEY) === "utc" ? "utc" : "local");

export function useZone(): Zone {
  return useStore(zone);
}

export function switchZone(): void {
  zone.set(zone.get() === "utc" ? "local" : "utc");
  localStorage.setItem(STORAGE_KEY, zone.get());
}
