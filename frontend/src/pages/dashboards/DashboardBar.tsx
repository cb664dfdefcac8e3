import type { ReactNode } from "react";
import { IconChevronRight } from "../../components/icons";
import { Link } from "../../components/Link";
import { siteUrl } from "../../lib/site";
import { RangePicker } from "../../metrics/RangePicker";
import type { TimeRange } from "../../metrics/range";
import { useBusWarning } from "./sources";
import { chooseRange, dashboardUrl } from "./view";

export function BusWarning() {
  const trouble = useBusWarning();
  return (
    trouble && (
      <Link className="clip state bad" data-tone="bad" href={siteUrl("")}>
        {trouble}
      </Link>
    )
  );
}

export function DashboardBar({
  title,
  range,
  children,
}: {
  title: string;
  range: TimeRange;
  children: ReactNode;
}) {
  return (
    <header className="page-bar board-bar">
      <Link href={dashboardUrl()}>Dashboards</Link>
      <IconChevronRight size={13} className="kind-icon" aria-hidden />
      <h1 className="clip">{title}</h1>
      <BusWarning />
      <span className="push" />
      <RangePicker value={range} onChange={chooseRange} />
      {children}
    </header>
  );
}
