/** Where panels lie, in columns and rows. The limits are the server's. */

export const COLUMNS = 12;
export const MAX_PANELS = 60;
const MAX_HEIGHT = 24;
const MAX_Y = 1000;

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export type Gesture = "move" | "resize";

const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

function overlap(a: Box, b: Box): boolean {
  return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

export function rowCount(boxes: readonly Box[]): number {
  return Math.max(0, ...boxes.map(({ y, height }) => y + height));
}

export function shifted({ x, y, width, height }: Box, gesture: Gesture, columns: number, rows: number): Box {
  return gesture === "move"
    ? { x: clamp(x + columns, 0, COLUMNS - width), y: clamp(y + rows, 0, MAX_Y), width, height }
    : { x, y, width: clamp(width + columns, 1, COLUMNS - x), height: clamp(height + rows, 1, MAX_HEIGHT) };
}

/** Puts one box in a place. What lies there goes above it if there is room, and otherwise down. */
export function placed<T extends Box>(boxes: readonly T[], index: number, place: Box): T[] {
  const result = boxes.map((box, at) => (at === index ? { ...box, ...place } : box));
  const settled = [place];
  for (const [at, box] of [...boxes.entries()].sort(([, a], [, b]) => a.y - b.y)) {
    if (at === index) continue;
    const above = { ...box, y: place.y - box.height };
    const fitsAbove = above.y >= 0 && !result.some((other, each) => each !== at && overlap(above, other));
    let moved = overlap(box, place) && fitsAbove ? above : box;
    while (settled.some((other) => overlap(moved, other))) moved = { ...moved, y: moved.y + 1 };
    settled.push(moved);
    result[at] = moved;
  }
  return result;
}

export function firstFreePlace(boxes: readonly Box[], { width, height }: Pick<Box, "width" | "height">): Box {
  for (let y = 0; ; y++) {
    for (let x = 0; x + width <= COLUMNS; x++) {
      if (!boxes.some((box) => overlap(box, { x, y, width, height }))) return { x, y, width, height };
    }
  }
}
