import { Button, NativeSelect } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { type ComponentProps, useState } from "react";
import { useTopic } from "../../../api/live";
import { apiQuery, useMe } from "../../../api/queries";
import type { FunctionList } from "../../../api/types";
import { Dialog } from "../../../components/forms/Dialog";
import { IconChartLine } from "../../../components/icons";
import { Loading } from "../../../components/Loading";
import { NoStreams } from "../../streams/NoStreams";
import { MetricsForm } from "./MetricsForm";

// It reads other measurements, which only the XML can declare.
const NEEDS_XML = "System.EXPRESSION";

const SAMPLED_ROWS = 500;

/** The stream's rows show which columns are counters. Without them, the form still proposes the rest. */
function SampledForm(props: Omit<ComponentProps<typeof MetricsForm>, "rows">) {
  const path = `/streams/${encodeURIComponent(props.stream.name)}/rows`;
  const sample = useQuery({
    ...apiQuery<{ items: Record<string, unknown>[] }>(path, { limit: SAMPLED_ROWS }),
    gcTime: 0,
    retry: false,
  });
  if (sample.isPending) return <Loading />;
  return <MetricsForm {...props} rows={sample.data?.items.toReversed() ?? []} />;
}

function Choice({ fixed, onClose }: { fixed: string | undefined; onClose(): void }) {
  const dataflow = useTopic("dataflow", {});
  const schemas = useTopic("metric_schemas", {});
  const functions = useQuery(apiQuery<FunctionList>("/metrics/functions"));
  const [chosen, setChosen] = useState(fixed);
  const problem = dataflow.problem?.detail ?? schemas.problem?.detail ?? functions.error?.message;
  if (problem) return <p className="bad">{problem}</p>;
  if (!dataflow.frame || !schemas.frame || !functions.data) return <Loading />;
  const { streams } = dataflow.frame;
  const stream = streams.find(({ name }) => name === chosen) ?? streams[0];
  if (!stream) return <NoStreams />;
  return (
    <>
      {!fixed && (
        <NativeSelect
          mb="sm"
          label="From the stream"
          data={streams.map(({ name }) => name)}
          value={stream.name}
          onChange={(event) => setChosen(event.currentTarget.value)}
        />
      )}
      <SampledForm
        key={stream.name}
        stream={stream}
        functions={functions.data.items.filter(({ name }) => name !== NEEDS_XML)}
        taken={schemas.frame.items.map(({ name }) => name)}
        onClose={onClose}
      />
    </>
  );
}

/** Without a stream, the form asks for one. */
export function MakeMetrics({ stream }: { stream?: string }) {
  const [opened, { open, close }] = useDisclosure();
  if (useMe()?.role !== "admin") return null;
  return (
    <>
      <Button variant="default" leftSection={<IconChartLine size={14} />} onClick={open}>
        Make metrics
      </Button>
      <Dialog
        opened={opened}
        onClose={close}
        title={stream ? `Make metrics from ${stream}` : "Make metrics"}
        size={780}
        closeOnClickOutside={false}
      >
        <Choice fixed={stream} onClose={close} />
      </Dialog>
    </>
  );
}
