import { Pagination } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { messagePath, request } from "../../../../api/http";
import { Empty } from "../../../../components/Empty";
import { formatCount } from "../../../../lib/format";
import { type Source, sourceOf } from "../../view";
import type { DetailProps } from "../props";
import { hexLines } from "./hex";

const PAGE_BYTES = 4096;
const WIDTH_FOR_SIXTEEN = 560;

function Pages({ path, source, size }: { path: string; source: Source; size: number }) {
  const { ref, width } = useElementSize();
  const [page, setPage] = useState(1);
  const range = { offset: (page - 1) * PAGE_BYTES, length: PAGE_BYTES };
  const { data, error } = useQuery({
    queryKey: [path, source, range],
    queryFn: async ({ signal }) =>
      new Uint8Array(await (await request(path, { ...range, ...source }, { signal })).arrayBuffer()),
  });
  if (error) return <Empty title="The bytes cannot be shown">{error.message}</Empty>;
  const lines = data ? hexLines(data, range.offset, width >= WIDTH_FOR_SIXTEEN ? 16 : 8) : [];
  return (
    <>
      {/* Three columns of text, so that dragging over one selects only that one. */}
      <div ref={ref} className="detail-scroll detail-hex mono">
        <div className="faint">{lines.map(({ offset }) => offset).join("\n")}</div>
        <div data-testid="hex-bytes">{lines.map(({ hex }) => hex).join("\n")}</div>
        <div className="dim">{lines.map(({ letters }) => letters).join("\n")}</div>
      </div>
      {size > PAGE_BYTES && (
        <footer className="pane-foot">
          Bytes {formatCount(range.offset)} to {formatCount(Math.min(size, range.offset + PAGE_BYTES) - 1)}
          <Pagination
            className="push"
            size="xs"
            gap={3}
            siblings={0}
            total={Math.ceil(size / PAGE_BYTES)}
            value={page}
            onChange={setPage}
            getControlProps={(control) => ({ "aria-label": `${control} page` })}
          />
        </footer>
      )}
    </>
  );
}

export function HexTab({ view, message }: DetailProps) {
  if (message.size === 0) return <Empty title={`The payload is ${message.null ? "null" : "empty"}`} />;
  return (
    <Pages
      key={message.id}
      path={messagePath(view.bus, message.id, "/raw")}
      source={sourceOf(view)}
      size={message.size}
    />
  );
}
