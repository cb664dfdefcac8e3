import { useQuery } from "@tanstack/react-query";
import { apiQuery } from "../../../api/queries";
import type { RuleInfo } from "../../../api/types";
import { RETRY_MS } from "../api";

/** The rule that a panel names, if any, and what keeps it from raising alerts. */
export function useRule(name: string): { rule?: RuleInfo; trouble: string } {
  const { data, error } = useQuery({
    ...apiQuery<RuleInfo>(`/rules/${encodeURIComponent(name)}`),
    enabled: name !== "",
    refetchInterval: RETRY_MS,
  });
  if (error) return { trouble: `There is no rule ${name}` };
  return { rule: data, trouble: data && data.state !== "running" ? `Rule ${name} is ${data.state}` : "" };
}
