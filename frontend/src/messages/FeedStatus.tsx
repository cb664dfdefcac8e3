import { Button, Loader } from "@mantine/core";
import type { ReactNode } from "react";
import { counted, formatCount } from "../lib/format";
import { useStore } from "../lib/store";
import type { MessageFeed } from "./feed";

function SearchProgress({ feed }: { feed: MessageFeed }) {
  const { scanned, found, cancelled } = feed.search;
  if (scanned === found && !cancelled) return null;
  return (
    <span className="feed-search" data-testid="search-progress" data-scanned={scanned}>
      {feed.searching && <Loader size={11} />}
      <span>
        {cancelled ? "Cancelled after scanning" : "Scanned"} {counted(scanned, "message")}
      </span>
      {(feed.searching || cancelled) && (
        <Button
          size="compact-xs"
          variant="light"
          onClick={() => (cancelled ? feed.continueSearch() : feed.cancelSearch())}
        >
          {cancelled ? "Continue" : "Cancel"}
        </Button>
      )}
    </span>
  );
}

/** The line below a message list: what has arrived, and how far a search has come. */
export function FeedStatus({ feed, children }: { feed: MessageFeed; children?: ReactNode }) {
  useStore(feed.version);
  const { shown, skipped, matched, notDecoded } = feed.counts;
  return (
    <footer className="pane-foot">
      {feed.live && !feed.problem && (
        <span
          data-testid="feed-counts"
          data-shown={shown}
          data-skipped={skipped}
          data-matched={matched}
          title="Messages that have arrived since this view was opened. Skipped ones are still in the log."
        >
          {formatCount(shown)} shown + {formatCount(skipped)} skipped = {formatCount(matched)} matched live
        </span>
      )}
      <SearchProgress feed={feed} />
      {notDecoded > 0 && (
        <span className="warn" title="The filter could not look into these payloads.">
          {formatCount(notDecoded)} not decoded
        </span>
      )}
      {children}
    </footer>
  );
}
