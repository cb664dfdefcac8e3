import { type Params, siteUrl } from "../../lib/site";

export function workbenchUrl(section: string, params: Params = {}): string {
  return siteUrl("workbench", { view: section, ...params });
}
