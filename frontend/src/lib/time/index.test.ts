import { afterEach, expect, test, vi } from "vitest";
import { epochSeconds, formatShortTime, formatTime, parseTime, zoneLabel } from "./index";

const NOW = Date.parse("2026-03-08T16:00:00Z");

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

test.each([
  ["01:04:05.123456", "start", "2026-03-08T16:04:05.123456Z"],
  ["1:04", "start", "2026-03-08T16:04:00.000000Z"],
  ["1:04", "end", "2026-03-08T16:04:59.999999Z"],
  ["01:04:05,12", "end", "2026-03-08T16:04:05.129999Z"],
  ["2026-03-01", "start", "2026-02-28T15:00:00.000000Z"],
  ["2026/3/1", "end", "2026-03-01T14:59:59.999999Z"],
  [" 2026-03-01t10:00:00z ", "start", "2026-03-01T10:00:00.000000Z"],
  ["2026-03-01T10:00:00.000001-05:30", "start", "2026-03-01T15:30:00.000001Z"],
  ["2026-03-01 10:00:00.000001 UTC+9", "end", "2026-03-01T01:00:00.000001Z"],
])("in Tokyo, %j as a range's %s is %s", (text, edge, expected) => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  expect(parseTime(text, "local", edge, NOW)).toBe(expected);
});

test.each(["", "soon", "03/04/2026", "2026-02-30", "25:00", "12:60", "12", "12:00+25", "12:00+01:60"])(
  "%j is refused by name",
  (text) => {
    expect(() => parseTime(text, "utc", "start")).toThrow(`"${text}"`);
  },
);

test.each(["Asia/Tokyo", "Asia/Kathmandu", "America/New_York", "UTC"])(
  "a time displayed in %s lies in the range typed from it, also when clocks change",
  (place) => {
    vi.stubEnv("TZ", place);
    for (const day of ["2026-03-08", "2026-11-01"]) {
      for (let hour = 0; hour < 24; hour++) {
        const time = `${day}T${String(hour).padStart(2, "0")}:30:00.000123Z`;
        const shown = formatTime(time, "local");
        expect([parseTime(shown, "local", "start"), parseTime(shown, "local", "end")]).toContain(time);
      }
    }
  },
);

test.each([
  ["Asia/Tokyo", "UTC+9"],
  ["America/St_Johns", "UTC-2:30"],
])("%s is labelled %s", (place, label) => {
  vi.stubEnv("TZ", place);
  expect(zoneLabel("local", NOW)).toBe(label);
});

test.each([
  ["2026-03-08T15:00:00Z", "00:00:00"],
  ["2026-03-08T14:59:59.999999Z", "2026-03-08 23:59:59"],
])("just after midnight in Tokyo, %s is shown as %s", (iso, expected) => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  vi.setSystemTime(NOW);
  expect(formatShortTime(iso, "local")).toBe(expected);
});

test.each([
  ["1970-01-01T00:00:01.000250+00:00", 1.00025],
  ["1970-01-01T00:00:01.5Z", 1.5],
  ["1969-12-31T23:59:59.750000Z", -0.25],
])("%s is %d seconds from the epoch", (iso, expected) => {
  expect(epochSeconds(iso)).toBe(expected);
});
