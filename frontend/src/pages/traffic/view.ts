/** The Traffic page's state, as its address spells it. The names of the filter's parts are the API's. */

import { useMemo } from "react";
import { changeAddress, type Step, useAddress } from "../../lib/address";

function readView(query: URLSearchParams) {
  const text = (name: string) => query.get(name) ?? "";
  const flag = (name: string) => ["true", "1"].includes(text(name));
  return {
    bus: text("bus"),
    subject: text("subject"),
    text: text("text"),
    regex: text("regex"),
    where: text("where"),
    invert: flag("invert"),
    since: text("since"),
    until: text("until"),
    column: [...new Set(query.getAll("column"))],
    paused: flag("paused"),
    find: text("find"),
    open: query.getAll("open"),
    /** A branch's pattern, once for each further page of its children. */
    more: query.getAll("more"),
    message: text("message"),
    format: text("format"),
    tab: text("tab"),
    plot: text("plot"),
  };
}

export type TrafficView = ReturnType<typeof readView>;

export function useView(): TrafficView {
  const address = useAddress();
  return useMemo(() => readView(address.searchParams), [address]);
}

export function changeView(changes: Partial<TrafficView>, step: Step = "replace"): void {
  changeAddress(changes, step);
}

/** A changed filter is a step that Back undoes, and its list starts live. */
export function changeFilter(changes: Partial<TrafficView>): void {
  changeView({ ...changes, paused: false }, "push");
}

export function selectMessage(message: string): void {
  changeView({ message, format: "" });
}

export function filterOf({ subject, text, regex, where, invert, since, until }: TrafficView) {
  return { subject, text, regex, where, invert, since, until };
}

export const NO_FILTER = filterOf(readView(new URLSearchParams()));
