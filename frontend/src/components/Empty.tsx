import type { ReactNode } from "react";
import { copy } from "../lib/clipboard";
import { IconButton } from "./IconButton";
import { IconCopy } from "./icons";
import "./Empty.css";

/** Stands where there is nothing to show, and says what to do next. */
export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Command({ children }: { children: string }) {
  return (
    <div className="command">
      <code className="mono">{children}</code>
      <IconButton icon={IconCopy} label="Copy the command" onClick={() => copy("the command", children)} />
    </div>
  );
}
