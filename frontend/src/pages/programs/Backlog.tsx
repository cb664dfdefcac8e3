import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { post } from "../../api/http";
import { useMayOperate } from "../../api/queries";
import { Link } from "../../components/Link";
import { formatCount } from "../../lib/format";
import { notifyFailure } from "../../lib/notifications";
import { siteUrl } from "../../lib/site";
import { type ProgramInfo, programPath } from "./api";
import { isActive } from "./ProgramState";

/** What the ledger of a certified program that does not run still owes. */
export function Backlog({ name, state, backlog }: ProgramInfo) {
  const mayOperate = useMayOperate();
  const deliver = useMutation({
    mutationFn: () => post(programPath(name, "/deliver")),
    onError: (error) => notifyFailure("The backlog is not being delivered", error),
  });
  const isDelivering = state === "delivering";
  const owed = Object.entries(backlog).map(([listener, count]) => `${formatCount(count)} for ${listener}`);
  if (!owed.length || (isActive(state) && !isDelivering)) return null;
  return (
    <div className="banner program-backlog" data-tone="warn" role="status">
      <span>
        {isDelivering ? "Delivering its backlog" : "It has a backlog of unconfirmed messages"}:{" "}
        <Link href={siteUrl("workbench", { view: "certified" })}>{owed.join(", ")}</Link>.{" "}
        {isDelivering ? "It waits until they are confirmed." : "Start would send all its messages anew too."}
      </span>
      {mayOperate && !isDelivering && (
        <Button size="compact-xs" loading={deliver.isPending} onClick={() => deliver.mutate()}>
          Deliver the backlog
        </Button>
      )}
    </div>
  );
}
