import type { MessageFilter } from "../../api/types";

const CAPTIONS = { subject: "", text: "text", regex: "regex", where: "where" } as const;

export function FilterText({ filter }: { filter: MessageFilter }) {
  const parts = (Object.keys(CAPTIONS) as (keyof typeof CAPTIONS)[]).filter((part) => filter[part]);
  if (parts.length === 0) return <span className="dim">every message</span>;
  return (
    <span className="recording-filter">
      {filter.invert && <span className="tag">inverted</span>}
      {parts.map((part) => (
        <span key={part}>
          {CAPTIONS[part] && <span className="dim">{CAPTIONS[part]} </span>}
          <span className="mono">{filter[part]}</span>
        </span>
      ))}
    </span>
  );
}
