import { useTopic } from "../api/live";

/** Says on every page that Redis's memory or a disk is full, or nearly. */
export function StorageBanner() {
  const { frame } = useTopic("storage", { only_trouble: true });
  return frame?.items.map(({ kind, name, state, problem, advice }) => (
    <div
      key={`${kind} ${name}`}
      className="banner"
      role="alert"
      data-tone={state === "full" ? "bad" : "warn"}
      data-testid="storage-banner"
    >
      <strong>{problem}</strong> {advice}
    </div>
  ));
}
