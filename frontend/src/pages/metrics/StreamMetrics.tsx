import { useTopic } from "../../api/live";
import { IconChartLine } from "../../components/icons";
import { Link } from "../../components/Link";
import { CubeRate } from "./Hierarchies";
import { viewUrl } from "./view";

/** For a stream's details: the schemas that read it. */
export function StreamMetrics({ stream }: { stream: string }) {
  const schemas = useTopic("metric_schemas", {}).frame?.items.filter((each) => each.stream === stream);
  return (
    <section aria-label="Measured by">
      <h3>Measured by</h3>
      {schemas?.map((schema) => (
        <Link key={schema.name} className="node-link" href={viewUrl({ hierarchy: schema.name })}>
          <IconChartLine className="kind-icon" size={15} stroke={1.8} aria-hidden />
          <span className="clip">{schema.label}</span>
          <CubeRate {...schema} />
        </Link>
      ))}
      {schemas?.length === 0 && <span className="faint">No metrics</span>}
    </section>
  );
}
