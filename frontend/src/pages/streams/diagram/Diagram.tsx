import { useElementSize } from "@mantine/hooks";
import { type KeyboardEvent, useMemo, useState } from "react";
import { Empty } from "../../../components/Empty";
import { Link } from "../../../components/Link";
import { StateLabel, TONES } from "../../../components/StateLabel";
import { counted, formatRate } from "../../../lib/format";
import { type Edge, type Flow, type FlowNode, lineage, named, neighbours } from "../graph";
import { KindIcon } from "../NodeLink";
import { type Layout, layOut, NODE } from "./layout";
import "./diagram.css";

const LEGEND = [
  ["bus", "bus", "buses"],
  ["adapter", "adapter", "adapters"],
  ["stream", "stream", "streams"],
  ["query", "query", "queries"],
  ["table", "table", "tables"],
] as const;

// A drawing fits its pane as far as it stays readable, and scrolls past that.
const ZOOM = { least: 0.8, most: 1.4 };

function elementId(id: string): string {
  return `node-${encodeURIComponent(id)}`;
}

/** Left and right follow an edge, the most level one; up and down stay in the layer. */
function stepFrom(id: string, key: string, flow: Flow, { places }: Layout): string | undefined {
  const here = places.find((place) => place.id === id);
  if (!here) return undefined;
  const joined = neighbours(flow, id, key === "ArrowLeft" ? "before" : "after");
  const candidates = places.filter(({ id: other, x, y }) => {
    if (key === "ArrowUp") return x === here.x && y < here.y;
    if (key === "ArrowDown") return x === here.x && y > here.y;
    return joined.some((node) => node.id === other);
  });
  return candidates.sort((a, b) => Math.abs(a.y - here.y) - Math.abs(b.y - here.y))[0]?.id;
}

function NodeText({ kind, name, state, rate }: FlowNode) {
  return (
    <>
      <KindIcon kind={kind} />
      <strong className="clip">{name}</strong>
      <small>
        {state ? <StateLabel state={state} /> : kind}
        <span className="number">{formatRate(rate)}/s</span>
      </small>
    </>
  );
}

function Legend({ nodes }: Flow) {
  return (
    <footer className="pane-foot">
      {LEGEND.map(([kind, noun, plural]) => {
        const names = new Set(nodes.filter((node) => node.kind === kind).map(({ name }) => name));
        return (
          <span key={kind} className="diagram-legend">
            <KindIcon kind={kind} /> {counted(names.size, noun, plural)}
          </span>
        );
      })}
      <span className="push">Point at a box to trace its flow, and click it for details</span>
    </footer>
  );
}

interface DiagramSvgProps {
  flow: Flow;
  shown: Set<string>;
  room: { width: number; height: number };
}

function DiagramSvg({ flow, shown, room }: DiagramSvgProps) {
  const [traced, setTraced] = useState<string | null>(null);
  const nodes = new Map(flow.nodes.map((node) => [node.id, node]));
  const within = (ids: Set<string>) => (edge: Edge) => edge.every((id) => ids.has(id));
  // Rates change every second, and the shape hardly ever.
  const shape = JSON.stringify([[...shown].sort(), flow.edges.filter(within(shown))]);
  const layout = useMemo(() => layOut(...(JSON.parse(shape) as [string[], Edge[]])), [shape]);
  const lit = traced && shown.has(traced) ? lineage(flow, [traced]) : shown;

  const fit =
    Math.floor(100 * Math.min(room.width / layout.width, Math.max(1, room.height / layout.height))) / 100;
  const zoom = Math.max(ZOOM.least, Math.min(ZOOM.most, fit));

  function move(event: KeyboardEvent, id: string): void {
    if (!event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const next = stepFrom(id, event.key, flow, layout);
    if (next) document.getElementById(elementId(next))?.focus();
  }

  return (
    <nav
      className="diagram"
      aria-label="Diagram"
      style={{ width: layout.width, height: layout.height, zoom }}
    >
      <svg width={layout.width} height={layout.height} aria-hidden="true">
        <marker id="diagram-arrow" viewBox="0 0 6 6" refX="6" refY="3" markerWidth="4" markerHeight="4">
          <path d="M0,0L6,3L0,6z" fill="gray" />
        </marker>
        {layout.routes.map(({ edge, path }) => (
          <path
            key={edge.join("\n")}
            className="diagram-edge"
            d={path}
            markerEnd="url(#diagram-arrow)"
            data-flowing={edge.every((id) => nodes.get(id)?.rate) || undefined}
            data-faded={!within(lit)(edge) || undefined}
          />
        ))}
      </svg>
      {layout.places.map(({ id, x, y }) => {
        const node = nodes.get(id) as FlowNode;
        const tone = node.state && TONES[node.state];
        return (
          <Link
            key={id}
            id={elementId(id)}
            className="diagram-node"
            href={node.href}
            style={{ left: x, top: y, ...NODE }}
            title={[`${node.kind} ${node.name}`, tone !== "good" && node.error].filter(Boolean).join(": ")}
            data-kind={node.kind}
            data-tone={tone}
            data-faded={!lit.has(id) || undefined}
            onKeyDown={(event) => move(event, id)}
            onFocus={() => setTraced(id)}
            onBlur={() => setTraced(null)}
            onPointerEnter={() => setTraced(id)}
            onPointerLeave={() => setTraced(null)}
          >
            <NodeText {...node} />
          </Link>
        );
      })}
    </nav>
  );
}

/** With `find`, only the flows through the nodes whose names hold it. */
export function Diagram({ flow, find }: { flow: Flow; find: string }) {
  const { ref, ...room } = useElementSize();
  const shown = lineage(
    flow,
    named(flow.nodes, find).map(({ id }) => id),
  );
  return (
    <>
      <div ref={ref} className="diagram-scroll">
        {shown.size ? (
          <DiagramSvg flow={flow} shown={shown} room={room} />
        ) : (
          <Empty title={`No name contains "${find}"`} />
        )}
      </div>
      <Legend {...flow} />
    </>
  );
}
