/** Lists that are read a page at a time. */

import { Button } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { request } from "../../../api/http";
import { Empty } from "../../../components/Empty";
import { Loading } from "../../../components/Loading";
import type { Column } from "../../../components/lists/StatusTable";
import { counted } from "../../../lib/format";
import { parseExactly } from "../../../lib/json";
import type { Params } from "../../../lib/site";

const PAGE_ROWS = 200;

interface Page<Row> {
  items: Row[];
  next: string | null;
}

/** It is read again when `key` changes; `params` may hold the present time, and so cannot be the key. */
export function useList<Row>(path: string, params: Params, key: unknown = params) {
  const query = useInfiniteQuery({
    queryKey: [path, key],
    initialPageParam: "",
    queryFn: async ({ pageParam: cursor, signal }) => {
      const response = await request(path, { ...params, cursor, limit: PAGE_ROWS }, { signal });
      return parseExactly<Page<Row>>(await response.text());
    },
    getNextPageParam: (page) => page.next,
    gcTime: 0,
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  const searching = hasNextPage && !isError && data?.pages.at(-1)?.items.length === 0;
  useEffect(() => {
    if (searching && !isFetching) fetchNextPage();
  });
  return { query, searching, rows: data?.pages.flatMap((page) => page.items) ?? [] };
}

interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  /** For prose, which must be read whole. */
  wraps?: boolean;
}

export function Table<Row>({ label, columns, rows, wraps }: TableProps<Row>) {
  const each = (cell: (column: Column<Row>, props: { className?: string }, index: number) => ReactNode) =>
    columns.map((column, index) => cell(column, { className: column.numeric ? "number" : undefined }, index));
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys scroll it
    <div className="metrics-scroll" tabIndex={0}>
      <table className="metrics-table" aria-label={label} data-wraps={wraps}>
        <thead>
          <tr>
            {each(({ title, width }, props, index) => (
              <th key={index} {...props} style={{ width }}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...rows.entries()].map(([place, row]) => (
            <tr key={place}>
              {each(({ cell }, props, index) => (
                <td key={index} {...props}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface Props<Row> extends Omit<TableProps<Row>, "rows"> {
  listing: ReturnType<typeof useList<Row>>;
  empty: ReactNode;
}

export function ListView<Row>({ listing: { query, rows, searching }, empty, ...table }: Props<Row>) {
  if (query.error) {
    return (
      <Empty title="This cannot be listed">
        <span role="alert">{query.error.message}</span>
      </Empty>
    );
  }
  if (!query.data || (searching && rows.length === 0)) return <Loading />;
  return (
    <>
      {rows.length === 0 ? empty : <Table {...table} rows={rows} />}
      <p className="metrics-note">
        {counted(rows.length, "row")}, not live
        <Button
          size="compact-xs"
          variant="subtle"
          loading={query.isRefetching}
          onClick={() => query.refetch()}
        >
          Refresh
        </Button>
        {query.hasNextPage && (
          <Button
            size="compact-xs"
            variant="subtle"
            loading={query.isFetchingNextPage}
            onClick={() => query.fetchNextPage()}
          >
            Show more
          </Button>
        )}
      </p>
    </>
  );
}
