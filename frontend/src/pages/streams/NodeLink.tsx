import { Link } from "../../components/Link";
import { StateLabel } from "../../components/StateLabel";
import { formatRate } from "../../lib/format";
import { type FlowNode, ICONS } from "./graph";

export function KindIcon({ kind }: Pick<FlowNode, "kind">) {
  const Glyph = ICONS[kind];
  return <Glyph className="kind-icon" data-kind={kind} size={15} stroke={1.8} aria-hidden />;
}

/** One line of a list: its rate while all is well, and otherwise its state. */
export function NodeLink({ node, current }: { node: FlowNode; current?: boolean }) {
  const { kind, name, href, rate, state } = node;
  return (
    <Link
      className="node-link"
      href={href}
      title={`${kind} ${name}`}
      aria-current={current ? "page" : undefined}
    >
      <KindIcon kind={kind} />
      <span className="clip">{name}</span>
      <small className="push number dim">
        {state && state !== "running" ? <StateLabel state={state} /> : `${formatRate(rate)}/s`}
      </small>
    </Link>
  );
}
