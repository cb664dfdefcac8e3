import type { ReactNode } from "react";
import { IconChevronRight } from "../../components/icons";
import { Link } from "../../components/Link";
import { siteUrl } from "../../lib/site";
import { RangePicker } from "../../metrics/RangePicker";
import type { TimeRange } from "../../metrics/range";
import { useBusTrouble } from "./sources";
import { boardUrl, chooseRange } from "./view";

export function BusTrouble() {
  const trouble = useBusTrouble();
  return (
    trouble && (
      <Link className="clip state bad" data-tone="bad" href={siteUrl("")}>
        {trouble}
      </Link>
    )
  );
}

export function BoardBar({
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
      <Link href={boardUrl()}>Dashboards</Link>
      <IconChevronRight size={13} className="kind-icon" aria-hidden />
      <h1 className="clip">{title}</h1>
      <BusTrouble />
      <span className="push" />
      <RangePicker value={range} onChange={chooseRange} />
      {children}
    </header>
  );
}
