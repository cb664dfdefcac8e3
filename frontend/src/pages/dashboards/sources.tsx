/** What all panels need to know. It is subscribed to once, since a socket's subscriptions are limited. */

import { createContext, type ReactNode, useContext } from "react";
import { useTopic } from "../../api/live";
import type { BusStatus, SchemaInfo, TableInfo } from "../../api/types";

const Sources = createContext<{ buses: BusStatus[]; schemas: SchemaInfo[]; tables: TableInfo[] }>({
  buses: [],
  schemas: [],
  tables: [],
});

export function SourcesProvider({ children }: { children: ReactNode }) {
  const buses = useTopic("buses", {}).frame?.items ?? [];
  const schemas = useTopic("metric_schemas", {}).frame?.items ?? [];
  const tables = useTopic("tables", {}).frame?.items ?? [];
  return <Sources value={{ buses, schemas, tables }}>{children}</Sources>;
}

export function useSources() {
  return useContext(Sources);
}

export function useHierarchy(path: string) {
  const schema = useSources().schemas.find(({ name }) => name === path.split("/")[0]);
  return { schema, hierarchy: schema?.hierarchies.find((each) => each.path === path) };
}

/** Empty while every enabled bus is connected. */
export function useBusWarning(): string {
  const [first, ...others] = useSources().buses.filter(
    ({ state }) => !["connected", "disabled"].includes(state),
  );
  if (!first) return "";
  return others.length
    ? `${others.length + 1} buses are not connected`
    : `Bus ${first.name} is ${first.state}`;
}
