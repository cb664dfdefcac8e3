import type { ComponentProps, MouseEvent } from "react";
import { navigate } from "../lib/address";

/** A link to another view of the application, followed without loading the page again. */
export function Link({ href, ...props }: ComponentProps<"a"> & { href: string }) {
  function follow(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(href);
  }
  return <a href={href} onClick={follow} {...props} />;
}
