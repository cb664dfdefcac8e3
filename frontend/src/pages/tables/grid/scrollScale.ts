/** Between the scroll bar and the rows. Browsers cap an element's height, so a long table scrolls to scale. */

export const ROW_HEIGHT = 24;
// Firefox's cap is 17 million pixels, and Chromium's 33 million of the screen's own.
const TALLEST = 8_000_000;

/** `height` is that of the rows in view. A place is a number of rows from the top, with a fraction. */
export function scale(rows: number, height: number) {
  const length = Math.min(rows * ROW_HEIGHT, TALLEST);
  const travel = Math.max(0, length - height);
  const lastPlace = Math.max(0, rows - height / ROW_HEIGHT);
  return {
    length,
    placeAt(scrollTop: number): number {
      // A zoomed browser stops a fraction of a pixel short of the end.
      return scrollTop > travel - 1 ? lastPlace : (Math.max(0, scrollTop) / travel) * lastPlace;
    },
    scrollTopOf: (place: number) => (lastPlace ? (place / lastPlace) * travel : 0),
  };
}
