import type { RecordingInfo } from "../../api/types";
import { siteUrl } from "../../lib/site";
import { workbenchUrl } from "../workbench/address";

export function recordingPath(id: number | string, rest = ""): string {
  return `/recordings/${encodeURIComponent(id)}${rest}`;
}

export function browseUrl({ bus, id }: RecordingInfo): string {
  return siteUrl("traffic", { bus, recording: id });
}

export function sectionUrl(view: "recordings" | "replays"): string {
  return workbenchUrl(view);
}

export function editorUrl({ id }: RecordingInfo): string {
  return workbenchUrl("lists", { recording: id });
}
