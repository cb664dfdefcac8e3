/** The Tables page's state, as its address spells it. */

import { changeAddress, useAddress } from "../../lib/address";
import { siteUrl } from "../../lib/site";

function readView(query: URLSearchParams) {
  const text = (name: string) => query.get(name) ?? "";
  return {
    table: text("table"),
    where: text("where"),
    sort: text("sort"),
    descending: query.has("descending"),
    /** The picked row's key, as JSON. */
    row: text("row"),
    /** Opens "Make a table" on this stream. */
    from: text("from"),
  };
}

export type TablesView = ReturnType<typeof readView>;
export type Order = Pick<TablesView, "table" | "where" | "sort" | "descending">;

export function useView(): TablesView {
  return useAddress(({ searchParams }) => readView(searchParams));
}

export function changeView(changes: Partial<TablesView>): void {
  changeAddress(changes, "replace");
}

export function tablesUrl(view: Partial<TablesView> = {}): string {
  return siteUrl("tables", view);
}

export function tablePath(table: string, rest: string): string {
  return `/tables/${encodeURIComponent(table)}${rest}`;
}
