import { Anchor } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { messagePath } from "../../../api/http";
import { apiQuery } from "../../../api/queries";
import type { Counterpart } from "../../../api/types";
import { formatElapsed } from "../../../lib/format";
import { isStored, selectMessage, sourceOf } from "../view";
import type { DetailProps } from "./props";

// A reply may still be on its way when its request is opened.
const LOOK_AGAIN_MS = 2000;
const LOOKS = 15;

export function CounterpartLink({ view, message }: DetailProps) {
  const { data } = useQuery({
    ...apiQuery<Counterpart>(messagePath(view.bus, message.id, "/counterpart"), sourceOf(view)),
    refetchInterval: ({ state }) =>
      message.reply && !isStored(view) && state.data?.message === null && state.dataUpdateCount < LOOKS
        ? LOOK_AGAIN_MS
        : false,
  });
  if (!data?.role) return null;
  const { role, message: other, elapsed_us, reason } = data;
  return (
    <>
      <dt>{role === "reply" ? "Reply" : "Request"}</dt>
      <dd data-testid="counterpart">
        {other ? (
          <Anchor component="button" inherit c="var(--subject)" onClick={() => selectMessage(other.id)}>
            Open the {role}, {formatElapsed(Math.abs(elapsed_us ?? 0))}{" "}
            {role === "reply" ? "later" : "earlier"}
          </Anchor>
        ) : (
          <span className="dim">{reason}</span>
        )}
      </dd>
    </>
  );
}
