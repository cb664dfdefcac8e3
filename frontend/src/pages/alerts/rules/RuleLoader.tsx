import { useQuery } from "@tanstack/react-query";
import { getJson } from "../../../api/http";
import { useTopic } from "../../../api/live";
import { apiQuery } from "../../../api/queries";
import type { RuleChoices, RuleInfo } from "../../../api/types";
import { Empty } from "../../../components/Empty";
import { Link } from "../../../components/Link";
import { Loading } from "../../../components/Loading";
import { type AlertsView, viewUrl } from "../view";
import { rulePath } from "./form";
import { initialDraft } from "./initialDraft";
import { RuleEditor } from "./RuleEditor";

/** Loads what the editor starts from: a stored rule, or a new one on what the address names. */
export function RuleLoader({ view }: { view: AlertsView }) {
  const schemas = useTopic("metric_schemas", {});
  const flow = useTopic("dataflow", {});
  const choices = useQuery(apiQuery<RuleChoices>("/rule-choices"));
  const catalogue = schemas.frame &&
    flow.frame &&
    choices.data && { ...choices.data, schemas: schemas.frame.items, streams: flow.frame.streams };
  const start = useQuery({
    queryKey: ["rule to edit", view],
    enabled: Boolean(catalogue),
    gcTime: 0,
    retry: false,
    staleTime: Number.POSITIVE_INFINITY,
    queryFn: async () => {
      const stored = view.rule ? await getJson<RuleInfo>(rulePath(view.rule)) : undefined;
      return { stored, draft: stored?.draft ?? (catalogue && (await initialDraft(view, catalogue))) };
    },
  });
  const failure = (start.error ?? choices.error)?.message ?? (schemas.problem ?? flow.problem)?.detail;
  if (catalogue && start.data?.draft) {
    return (
      <RuleEditor
        key={start.data.stored?.version}
        draft={start.data.draft}
        stored={start.data.stored}
        catalogue={catalogue}
        onTakeStored={() => start.refetch()}
      />
    );
  }
  if (!failure) return <Loading />;
  return (
    <Empty title="The rule cannot be opened">
      {failure}
      <Link href={viewUrl({ tab: "rules" })}>See all rules</Link>
    </Empty>
  );
}
