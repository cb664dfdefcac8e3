import { useState } from "react";
import type { ChartLine } from "../api/types";
import { MAX_LINES } from "../components/charts/palette";

/** Each line's place in the palette, by its label. */
export type Colours = ReadonlyMap<string, number>;

export function colourProperty(place: number): string {
  return `--series-${place % MAX_LINES}`;
}

/** A line keeps its colour while it is drawn, however the lines are ranked. Gives `known` if nothing changes. */
export function assignColours(known: Colours, labels: ReadonlySet<string>): Colours {
  const colours = new Map([...known].filter(([label]) => labels.has(label)));
  if (colours.size === known.size && colours.size === labels.size) return known;
  let place = 0;
  for (const label of labels) {
    if (colours.has(label)) continue;
    while ([...colours.values()].includes(place)) place++;
    colours.set(label, place);
  }
  return colours;
}

export function useLineColours(lines: readonly ChartLine[]): Colours {
  const [known, setKnown] = useState<Colours>(new Map());
  const colours = assignColours(known, new Set(lines.map(({ label }) => label)));
  if (colours !== known) setKnown(colours);
  return colours;
}
