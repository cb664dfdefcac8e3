import { Checkbox, Group } from "@mantine/core";
import { useTopic } from "../../../api/live";
import type { AlertInfo, Panel } from "../../../api/types";
import { Link } from "../../../components/Link";
import { Time } from "../../../components/Time";
import { siteUrl } from "../../../lib/site";
import { useBusWarning } from "../sources";
import { Frame, Note } from "./Frame";
import { LimitField, RuleField } from "./fields";
import type { FormProps, PanelKind, ViewProps } from "./kind";
import { useRule } from "./rule";

export const SEVERITY_TONES = { critical: "bad", warning: "warn", info: "accent" } as const;

function AlertLine({ alert }: { alert: AlertInfo }) {
  return (
    <Link
      className="panel-alert"
      href={siteUrl("alerts", { incident: alert.id })}
      data-tone={SEVERITY_TONES[alert.severity]}
    >
      <span className="state">{alert.severity}</span>
      <b className="clip">{alert.rule}</b>
      <span className="clip">
        {Object.values(alert.key)
          .map((value) => String(value ?? "NULL"))
          .join(", ")}
      </span>
      {alert.no_data && <span className="tag">no data</span>}
      {alert.acknowledged && <span className="tag">acknowledged</span>}
      {alert.silenced_until && <span className="tag">silenced</span>}
      <span className="push number dim">
        since <Time iso={alert.since} />
      </span>
    </Link>
  );
}

function AlertsView({ panel: { rule, severity, limit }, title }: ViewProps) {
  const { frame, problem } = useTopic("alerts", { state: "set", order: "severity", rule, severity, limit });
  const [ruleTrouble, busTrouble] = [useRule(rule).trouble, useBusWarning()];
  const links = { Alerts: siteUrl("alerts") };
  return (
    <Frame title={title} links={links} problem={problem?.detail} trouble={ruleTrouble || busTrouble}>
      {frame &&
        (frame.items.length === 0 ? (
          <Note>No open alerts</Note>
        ) : (
          <ul className="panel-rows">
            {frame.items.map((alert) => (
              <li key={alert.id}>
                <AlertLine alert={alert} />
              </li>
            ))}
            {frame.next && (
              <li>
                <Link href={links.Alerts}>More are open…</Link>
              </li>
            )}
          </ul>
        ))}
    </Frame>
  );
}

function AlertsForm(props: FormProps) {
  return (
    <>
      <RuleField {...props} none="All rules" />
      <Checkbox.Group
        label="Only these severities"
        value={props.panel.severity}
        onChange={(severity) => props.onChange({ severity: severity as Panel["severity"] })}
      >
        <Group mt={4}>
          {Object.keys(SEVERITY_TONES).map((name) => (
            <Checkbox key={name} value={name} label={name} />
          ))}
        </Group>
      </Checkbox.Group>
      <LimitField {...props} />
    </>
  );
}

export const alerts: PanelKind = {
  label: "Alert list",
  size: { width: 6, height: 2 },
  describe: ({ rule }) => (rule ? `Open alerts of ${rule}` : "Open alerts"),
  form: AlertsForm,
  view: AlertsView,
};
