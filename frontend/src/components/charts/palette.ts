/** As many as TimeChart.css has colours for. */
export const MAX_LINES = 8;
