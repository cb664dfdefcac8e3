import { type Flow, named } from "./graph";
import { NodeLink } from "./NodeLink";
import type { StreamsView } from "./view";

const SECTIONS = [
  ["stream", "Streams"],
  ["table", "Tables"],
  ["query", "Queries"],
  ["adapter", "Adapters"],
] as const;

export function Catalogue({ flow, view }: { flow: Flow; view: StreamsView }) {
  const found = named(flow.nodes, view.find);
  return (
    <nav className="sections" aria-label="Streams, queries and adapters">
      {SECTIONS.map(([kind, title]) => {
        const nodes = found.filter((node) => node.kind === kind);
        return (
          <section key={kind}>
            <h3>{title}</h3>
            {nodes.map((node) => (
              <NodeLink
                key={node.id}
                node={node}
                current={view[kind === "table" ? "stream" : kind] === node.name}
              />
            ))}
            {nodes.length === 0 && <span className="faint">{view.find ? "None found" : "None yet"}</span>}
          </section>
        );
      })}
    </nav>
  );
}
