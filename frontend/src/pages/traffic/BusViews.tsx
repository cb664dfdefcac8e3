import type { BusStatus } from "../../api/types";
import { Link } from "../../components/Link";
import { siteUrl } from "../../lib/site";

/** What a kind of bus offers beside its live messages. `view` is its name in the address. */
export const FURTHER_VIEWS: Record<string, { view: string; title: string } | undefined> = {
  nats: { view: "jetstream", title: "JetStream" },
  rendezvous: { view: "daemons", title: "Daemons" },
};

export function BusViews({ bus, current }: { bus: BusStatus; current: string }) {
  const further = FURTHER_VIEWS[bus.kind];
  if (!further) return null;
  const deliveries = bus.has_deliveries ? [{ view: "deliveries", title: "Deliveries" }] : [];
  return [{ view: "", title: "Live" }, further, ...deliveries].map(({ view, title }) => (
    <Link
      key={view}
      href={siteUrl("traffic", { bus: bus.name, view })}
      aria-current={view === current ? "page" : undefined}
    >
      {title}
    </Link>
  ));
}
