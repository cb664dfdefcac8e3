import { Loader } from "@mantine/core";

/** Stands in the middle of a pane or a dialog until its content is there. */
export function Loading() {
  return <Loader size="sm" display="block" m="auto" role="progressbar" aria-label="Loading" />;
}
