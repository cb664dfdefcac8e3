import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { requestExact } from "../../../api/exact";
import type { RulePreview } from "../../../api/types";
import { fixedRange, type TimeRange } from "../../../metrics/range";
import { previewBody, type RuleForm } from "./form";

const TYPING_MS = 400;

/** When the form's rule would have fired, asked anew whenever the user pauses. */
export function usePreview(form: RuleForm) {
  const [range, setRange] = useState<TimeRange | null>(null);
  const hasSource = Boolean(form.hierarchy || form.stream || form.monitor);
  const isComplete = hasSource && Boolean(form.set.trim() || form.stream || form.no_data === "alert");
  const typed = isComplete ? JSON.stringify(previewBody(form)) : "";
  const [settled] = useDebouncedValue(typed, TYPING_MS);
  const { data, error, isFetching } = useQuery({
    queryKey: ["/rule-preview", settled, range],
    enabled: settled !== "",
    placeholderData: keepPreviousData,
    queryFn: async ({ signal }) => {
      const rule: ReturnType<typeof previewBody> = JSON.parse(settled);
      const body = { rule, ...(range && fixedRange(range)) };
      return { ...(await requestExact<RulePreview>("POST", "/rule-preview", body, signal)), rule };
    },
  });
  return {
    isComplete,
    isBusy: isComplete && (typed !== settled || isFetching),
    result: isComplete ? data : undefined,
    // A mistake's place is of no use once the text has changed.
    error: typed === settled ? error : null,
    range,
    setRange,
  };
}

export type PreviewState = ReturnType<typeof usePreview>;
