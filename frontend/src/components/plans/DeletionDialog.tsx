import { useMutation, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { remove } from "../../api/http";
import type { Plan } from "../../api/types";
import { FormDialog } from "../forms/FormDialog";
import { PlanView } from "./PlanView";

interface Props {
  name: string;
  /** Of a DELETE route that answers a dry run with the plan. */
  path: string;
  onDeleted(): void;
  onClose(): void;
  /** What the plan does not say, such as what stays. */
  children?: ReactNode;
}

export function DeletionDialog({ name, path, onDeleted, onClose, children }: Props) {
  const { data: plan, ...planning } = useQuery({
    queryKey: ["deletion", path],
    queryFn: async (): Promise<Plan> => (await remove(path, { dry_run: true })).json(),
    gcTime: 0,
    retry: false,
    refetchOnReconnect: false,
  });
  const deletion = useMutation({
    mutationFn: () => remove(path, { drop_data: Boolean(plan?.losses.length) }),
    onSuccess: onDeleted,
    // The plan may have changed meanwhile.
    onError: () => planning.refetch(),
  });
  // The title says that the thing itself goes.
  const others = plan?.steps.filter((step) => step.is_carried) ?? [];
  return (
    <FormDialog
      title={`Delete ${name}?`}
      action="Delete"
      color="red"
      error={(planning.error ?? deletion.error)?.message}
      disabled={!planning.isSuccess}
      loading={deletion.isPending}
      onSubmit={deletion.mutate}
      onClose={onClose}
    >
      {children && <span>{children}</span>}
      {plan && <PlanView plan={{ ...plan, steps: others }} />}
    </FormDialog>
  );
}
