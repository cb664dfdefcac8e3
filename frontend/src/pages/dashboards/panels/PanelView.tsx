import { Component, type ReactNode } from "react";
import { Frame, RetryContext } from "./Frame";
import type { ViewProps } from "./kind";
import { KINDS } from "./kinds";

/** Keeps one panel's failure from the others, and starts the panel again when it asks. */
export class PanelView extends Component<ViewProps, { error: Error | null; attempt: number }> {
  override state = { error: null as Error | null, attempt: 0 };

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  private readonly restart = () => this.setState(({ attempt }) => ({ error: null, attempt: attempt + 1 }));

  override render(): ReactNode {
    const { error, attempt } = this.state;
    const View = KINDS[this.props.panel.kind].view;
    return (
      <RetryContext key={attempt} value={this.restart}>
        {error ? <Frame title={this.props.title} problem={error.message} /> : <View {...this.props} />}
      </RetryContext>
    );
  }
}
