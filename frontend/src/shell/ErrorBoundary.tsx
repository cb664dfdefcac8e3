import { Button } from "@mantine/core";
import { Component, type ReactNode } from "react";
import { Empty } from "../components/Empty";

/** Without this, an error while drawing would leave the whole window blank. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error: Error | null }> {
  override state = { error: null as Error | null };

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Empty title="This page has failed">
        <span className="mono">{this.state.error.message}</span>
        <Button onClick={() => location.reload()}>Load it again</Button>
      </Empty>
    );
  }
}
