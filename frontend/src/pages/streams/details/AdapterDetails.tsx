import type { AdapterInfo } from "../../../api/types";
import { Link } from "../../../components/Link";
import { formatCount } from "../../../lib/format";
import { siteUrl } from "../../../lib/site";
import { viewUrl } from "../view";
import { Count, Fact, Heading, StatusFacts } from "./parts";

function Misfits({ misfits }: AdapterInfo) {
  if (misfits.length === 0) return <span className="faint">Every value has fitted its column.</span>;
  return (
    <table className="misfits" aria-label="Values that did not fit">
      <thead>
        <tr>
          <th>Column</th>
          <th className="number">Became NULL</th>
          <th>A recent example</th>
        </tr>
      </thead>
      <tbody>
        {misfits.map(({ column, count, example }) => (
          <tr key={column}>
            <td className="mono">{column}</td>
            <td className="number warn">{formatCount(count)}</td>
            <td className="mono">{example}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function AdapterDetails({ adapter }: { adapter: AdapterInfo }) {
  const { name, bus, subject, stream } = adapter;
  const input = adapter.direction === "input";
  const onBus = (
    <Link href={siteUrl("traffic", { bus, subject })}>
      {subject ? (
        <span className="mono">{subject}</span>
      ) : (
        `the subject in the column ${adapter.subject_column},`
      )}{" "}
      on the bus {bus}
    </Link>
  );
  const inStream = <Link href={viewUrl({ stream })}>the stream {stream}</Link>;
  return (
    <div className="pane streams-main">
      <Heading kind="adapter" name={name} tag={`${adapter.direction} adapter`} adminUrl={adapter.admin_url} />
      <div className="streams-sections">
        <dl className="facts">
          <Fact title="From">{input ? onBus : inStream}</Fact>
          <Fact title="To">{input ? inStream : onBus}</Fact>
          <StatusFacts {...adapter.status} />
          <Fact title={input ? "Rows made" : "Rows published"}>
            {formatCount(adapter.rows)} <span className="dim">since it was last started</span>
          </Fact>
          {input && (
            <Fact title="Payloads without fields">
              <Count of={adapter.unreadable} />
            </Fact>
          )}
        </dl>
        {(input || adapter.misfits.length > 0) && (
          <section>
            <h3>Values that did not fit</h3>
            <Misfits {...adapter} />
          </section>
        )}
      </div>
    </div>
  );
}
