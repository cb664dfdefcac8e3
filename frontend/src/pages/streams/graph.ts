/** What feeds what. */

import type { Icon } from "@tabler/icons-react";
import type { BusStatus, ComponentStatus, Dataflow, TableInfo } from "../../api/types";
import {
  IconArrowsExchange,
  IconCode,
  IconPlugConnected,
  IconRipple,
  IconTable,
} from "../../components/icons";
import type { State } from "../../components/StateLabel";
import { siteUrl } from "../../lib/site";
import { tablesUrl } from "../tables/view";
import { viewUrl } from "./view";

export type Kind = "bus" | "adapter" | "stream" | "query" | "table";

export const ICONS: Record<Kind, Icon> = {
  bus: IconArrowsExchange,
  adapter: IconPlugConnected,
  stream: IconRipple,
  query: IconCode,
  table: IconTable,
};

export interface FlowNode {
  id: string;
  kind: Kind;
  name: string;
  href: string;
  rate: number;
  /** A stream or a table has none. */
  state?: State;
  error?: string | null;
}

export type Edge = readonly [from: string, to: string];

export interface Flow {
  nodes: FlowNode[];
  edges: Edge[];
}

export function nodeId(kind: Kind | "output-bus", name: string): string {
  return `${kind} ${name}`;
}

function component(kind: "adapter" | "query", name: string, status: ComponentStatus): FlowNode {
  const { rate, state, last_error: error } = status;
  return { id: nodeId(kind, name), kind, name, href: viewUrl({ [kind]: name }), rate, state, error };
}

/** A bus that is both read and written is two nodes, one at each end, so that everything flows one way. */
export function flowOf(
  { streams, adapters, queries }: Dataflow,
  buses: readonly BusStatus[],
  tables: readonly TableInfo[] = [],
): Flow {
  const nodes = new Map<string, FlowNode>();
  const edges: Edge[] = [];
  const add = (node: FlowNode) => nodes.set(node.id, node);
  for (const { name, rate, table } of streams) {
    // Queries and adapters name a table as they name a stream, so its id is a stream's.
    const id = nodeId("stream", name);
    if (name === table) add({ id, kind: "table", name, href: tablesUrl({ table }), rate });
    else add({ id, kind: "stream", name, href: viewUrl({ stream: name }), rate });
  }
  for (const { name, source, delta_stream, rate } of tables) {
    const node = nodes.get(nodeId("stream", name));
    if (!node) continue;
    node.rate = rate;
    if (source) edges.push([nodeId("stream", source), node.id]);
    edges.push([node.id, nodeId("stream", delta_stream)]);
  }
  for (const { name, direction, bus, stream, status } of adapters) {
    const id = nodeId("adapter", name);
    const busId = nodeId(direction === "input" ? "bus" : "output-bus", bus);
    const { rate = 0, state, last_error: error } = buses.find((each) => each.name === bus) ?? {};
    add(component("adapter", name, status));
    add({ id: busId, kind: "bus", name: bus, href: siteUrl("traffic", { bus }), rate, state, error });
    if (direction === "input") edges.push([busId, id], [id, nodeId("stream", stream)]);
    else edges.push([nodeId("stream", stream), id], [id, busId]);
  }
  for (const { name, reads, writes, status } of queries) {
    const id = nodeId("query", name);
    add(component("query", name, status));
    // A query of several statements may read back what it wrote, which is no input of its.
    for (const stream of reads) if (!writes.includes(stream)) edges.push([nodeId("stream", stream), id]);
    for (const stream of writes) edges.push([id, nodeId("stream", stream)]);
  }
  return { nodes: [...nodes.values()], edges: edges.filter((ends) => ends.every((id) => nodes.has(id))) };
}

export function neighbours({ nodes, edges }: Flow, id: string, side: "before" | "after"): FlowNode[] {
  const [near, far] = side === "after" ? ([0, 1] as const) : ([1, 0] as const);
  const ids = edges.filter((edge) => edge[near] === id).map((edge) => edge[far]);
  return nodes.filter((node) => ids.includes(node.id));
}

/** These nodes, with all that leads to them and all that they lead to. */
export function lineage(flow: Flow, ids: readonly string[]): Set<string> {
  const reach = (side: "before" | "after") => {
    const found = new Set(ids);
    for (const id of found) for (const next of neighbours(flow, id, side)) found.add(next.id);
    return found;
  };
  return new Set([...reach("before"), ...reach("after")]);
}

export function named(nodes: readonly FlowNode[], text: string): FlowNode[] {
  return nodes.filter(({ name }) => name.toLowerCase().includes(text.trim().toLowerCase()));
}
