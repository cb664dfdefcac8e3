import { useMe } from "../../api/queries";
import { Empty } from "../../components/Empty";
import { Link } from "../../components/Link";
import type { Shortcut } from "../../components/Shortcuts";
import { useAddress } from "../../lib/address";
import { workbenchUrl } from "./address";
import { sections } from "./sections";

export const WORKBENCH_SHORTCUTS: Shortcut[] = sections.flatMap(({ shortcuts }) => shortcuts);

export function WorkbenchPage() {
  const me = useMe();
  const key = useAddress(({ searchParams }) => searchParams.get("view"));
  if (!me) return null;
  const offered = sections.filter((each) => !me.restricted_role || each.key === "recordings");
  const section = key ? offered.find((each) => each.key === key) : offered[0];
  return (
    <>
      <header className="page-bar">
        <h1>Workbench</h1>
        {offered.map((each) => (
          <Link
            key={each.key}
            href={workbenchUrl(each.key)}
            aria-current={each === section ? "page" : undefined}
          >
            {each.title}
          </Link>
        ))}
      </header>
      {section ? <section.view /> : <Empty title="The Workbench has no such section" />}
    </>
  );
}
