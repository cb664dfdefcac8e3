import { NativeSelect } from "@mantine/core";
import { useState } from "react";
import type { StreamInfo } from "../../../api/types";
import { Link } from "../../../components/Link";
import { NoStreams } from "../NoStreams";
import { viewUrl } from "../view";
import { examplesFor } from "./exampleQueries";

export function Examples({ streams }: { streams: readonly StreamInfo[] }) {
  const [name, setName] = useState(() => streams.toSorted((a, b) => b.received - a.received)[0]?.name);
  const stream = streams.find((each) => each.name === name) ?? streams[0];
  if (!stream) return <NoStreams />;
  return (
    <section className="examples" aria-label="Examples">
      <header>
        Write a query above, or begin with an example for
        <NativeSelect
          aria-label="Stream of the examples"
          data={streams.map((each) => each.name)}
          value={stream.name}
          onChange={(event) => setName(event.currentTarget.value)}
        />
      </header>
      {examplesFor(stream).map(({ title, ccl, show }) => (
        <Link key={title} href={viewUrl({ editor: true, ccl, run: true, show })}>
          <strong>{title}</strong>
          <pre className="mono dim">{ccl}</pre>
        </Link>
      ))}
    </section>
  );
}
