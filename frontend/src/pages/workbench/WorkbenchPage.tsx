import { Empty } from "../../components/Empty";
import { Link } from "../../components/Link";
import type { Shortcut } from "../../components/Shortcuts";
import { useAddress } from "../../lib/address";
import { workbenchUrl } from "./address";
import { sections } from "./sections";

export const WORKBENCH_SHORTCUTS: Shortcut[] = sections.flatMap(({ shortcuts }) => shortcuts);

export function WorkbenchPage() {
  const key = useAddress(({ searchParams }) => searchParams.get("view") ?? "lists");
  const section = sections.find((each) => each.key === key);
  return (
    <>
      <header className="page-bar">
        <h1>Workbench</h1>
        {sections.map((each) => (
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
