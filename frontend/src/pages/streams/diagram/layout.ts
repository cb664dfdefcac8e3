/** Places the nodes in layers from left to right, and routes the edges between them. */

import { Graph, layout, type Point } from "@dagrejs/dagre";
import type { Edge } from "../graph";

export const NODE = { width: 180, height: 46 };
const MARGIN = 16;

export interface Layout {
  width: number;
  height: number;
  /** In reading order: layer by layer, each from the top. `x` and `y` are the top left corner. */
  places: { id: string; x: number; y: number }[];
  routes: { edge: Edge; path: string }[];
}

/** Runs level through each layer on the way, and curves only between layers, so that it crosses no node. */
function pathThrough(from: Point, passed: readonly Point[], to: Point): string {
  const half = NODE.width / 2;
  let path = `M${from.x + half},${from.y}`;
  let last = from;
  for (const next of [...passed, to]) {
    const middle = (last.x + next.x) / 2;
    path += `C${middle},${last.y} ${middle},${next.y} ${next.x - half - 5},${next.y}`;
    path += next === to ? "h5" : `H${next.x + half}`;
    last = next;
  }
  return path;
}

export function layOut(ids: readonly string[], edges: readonly Edge[]): Layout {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", ranksep: 30, nodesep: 14, edgesep: 10, marginx: MARGIN, marginy: MARGIN });
  // Where nothing else decides, dagre puts on top what it is given last.
  for (const id of ids.toReversed()) graph.setNode(id, { ...NODE });
  for (const [from, to] of edges.toReversed()) graph.setEdge(from, to, {});
  layout(graph);
  const centre = (id: string): Point => graph.node(id);
  const layers = new Set(ids.map((id) => centre(id).x));
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    places: ids
      .map((id) => ({ id, x: centre(id).x - NODE.width / 2, y: centre(id).y - NODE.height / 2 }))
      .sort((a, b) => a.x - b.x || a.y - b.y),
    routes: edges.map((edge) => {
      const points: Point[] = graph.edge(...edge).points;
      const passed = points.slice(1, -1).filter(({ x }) => layers.has(x));
      return { edge, path: pathThrough(centre(edge[0]), passed, centre(edge[1])) };
    }),
  };
}
