import { Button, Pill, TextInput } from "@mantine/core";
import { useDebouncedValue, useHotkeys } from "@mantine/hooks";
import { useRef } from "react";
import { useExactTopic } from "../../../api/exact";
import { useTopic } from "../../../api/live";
import type { AlertInfo } from "../../../api/types";
import { Empty } from "../../../components/Empty";
import { IconSearch } from "../../../components/icons";
import { Link } from "../../../components/Link";
import { Loading } from "../../../components/Loading";
import { SidePane } from "../../../components/SidePane";
import { Time } from "../../../components/Time";
import { counted, formatAge, formatCount } from "../../../lib/format";
import { KeyValues, SeverityLabel, StatusTags } from "../labels";
import { type AlertsView, changeView, SEVERITIES, viewUrl } from "../view";
import { Incident } from "./Incident";

const PAGE_ROWS = 100;
const TYPING_MS = 200;

function Filters({ view }: { view: AlertsView }) {
  const { frame: counts } = useTopic("alert_counts", {});
  const search = useRef<HTMLInputElement>(null);
  useHotkeys([["/", () => search.current?.focus()]]);
  return (
    <search className="pane-head">
      <TextInput
        ref={search}
        flex="0 1 260px"
        aria-label="Search"
        placeholder="Rule or key"
        maxLength={200}
        leftSection={<IconSearch size={14} />}
        value={view.search}
        onChange={(event) => changeView({ search: event.currentTarget.value, page: [] })}
      />
      {SEVERITIES.map((each) => {
        const pressed = view.severity.includes(each);
        const severity = pressed ? view.severity.filter((other) => other !== each) : [...view.severity, each];
        return (
          <Button
            key={each}
            px={9}
            flex="none"
            variant={pressed ? "light" : "default"}
            aria-pressed={pressed}
            onClick={() => changeView({ severity, page: [] })}
          >
            <SeverityLabel severity={each} />
            {view.tab !== "history" && counts && <>&nbsp;{formatCount(counts[each] ?? 0)}</>}
          </Button>
        );
      })}
      {view.of && (
        <Pill
          withRemoveButton
          removeButtonProps={{ "aria-label": "Show every rule", "aria-hidden": false, tabIndex: 0 }}
          onRemove={() => changeView({ of: "", page: [] }, "push")}
        >
          {view.of}
        </Pill>
      )}
    </search>
  );
}

function Row({ alert, view }: { alert: AlertInfo; view: AlertsView }) {
  const incident = String(alert.id);
  return (
    <li>
      <Link
        className="incident-row"
        href={viewUrl({ ...view, incident })}
        aria-current={incident === view.incident || undefined}
      >
        <SeverityLabel severity={alert.severity} />
        <b className="clip">{alert.rule}</b>
        <span className="clip incident-key">
          <KeyValues of={alert.key} />
        </span>
        <span className="incident-marks">
          <StatusTags alert={alert} />
        </span>
        <span className="number dim incident-time">
          {!alert.cleared && "since "}
          <Time iso={alert.since} />
          {alert.cleared &&
            alert.until > alert.since &&
            `, for ${formatAge(Date.parse(alert.until) - Date.parse(alert.since))}`}
        </span>
      </Link>
    </li>
  );
}

function NoIncidents({ view }: { view: AlertsView }) {
  if (view.search || view.of || view.severity.length || view.page.length) {
    return (
      <Empty title="No incident matches">
        <Link href={viewUrl({ tab: view.tab })}>Show them all</Link>
      </Empty>
    );
  }
  return (
    <Empty title={view.tab === "history" ? "No rule has fired yet" : "Nothing is firing"}>
      <span>
        An incident appears here when one of the <Link href={viewUrl({ tab: "rules" })}>rules</Link> sets. To
        start a rule from a chart, choose Alert on this in Metrics.
      </span>
    </Empty>
  );
}

export function Incidents({ view }: { view: AlertsView }) {
  const [search] = useDebouncedValue(view.search, TYPING_MS);
  const { frame, problem } = useExactTopic("alerts", {
    ...(view.tab === "history" ? { order: "newest" } : { state: "set", order: "severity" }),
    search,
    rule: view.of,
    severity: view.severity,
    cursor: view.page.at(-1),
    limit: PAGE_ROWS,
  });
  const items = frame?.items ?? [];
  const next = frame?.next;

  function step(by: number): void {
    const to = items[items.findIndex(({ id }) => String(id) === view.incident) + by];
    if (to) changeView({ incident: String(to.id) });
  }
  const outsideDialogs = (act: () => void) => () => document.querySelector('[role="dialog"]') ?? act();
  useHotkeys([
    ["j", outsideDialogs(() => step(1))],
    ["k", outsideDialogs(() => step(-1))],
    ["Escape", outsideDialogs(() => changeView({ incident: "" }))],
  ]);

  function content() {
    if (problem) {
      return (
        <Empty title="The incidents cannot be listed">
          {problem.detail}
          <Link href={viewUrl({ tab: view.tab })}>Start from the top</Link>
        </Empty>
      );
    }
    if (!frame) return <Loading />;
    if (items.length === 0) return <NoIncidents view={view} />;
    return (
      <ul className="incident-list" aria-label="Incidents">
        {items.map((alert) => (
          <Row key={alert.id} alert={alert} view={view} />
        ))}
      </ul>
    );
  }

  return (
    <div className="panes">
      <div className="pane main-pane incidents">
        <Filters view={view} />
        <div className="pane main-pane">{content()}</div>
        <footer className="pane-foot">
          {counted(items.length, "incident")}
          {(next || view.page.length > 0) && ` on page ${view.page.length + 1}`},{" "}
          {view.tab === "history" ? "newest first" : "worst first"}
          <span className="push" />
          {view.page.length > 0 && (
            <Link href={viewUrl({ ...view, page: view.page.slice(0, -1) })}>Previous page</Link>
          )}
          {next && <Link href={viewUrl({ ...view, page: [...view.page, next] })}>Next page</Link>}
        </footer>
      </div>
      {view.incident && (
        <SidePane label="Incident" side="right" initialWidth={innerWidth * 0.58}>
          <Incident key={view.incident} id={view.incident} />
        </SidePane>
      )}
    </div>
  );
}
