import { afterEach, expect, test, vi } from "vitest";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

test("a page that is being left cannot change the next page's address", async () => {
  const location = new URL("http://localhost/traffic");
  const go = (_state, _title, href) => Object.assign(location, { href });
  vi.useFakeTimers();
  vi.stubGlobal("location", location);
  vi.stubGlobal("history", { pushState: go, replaceState: go });
  vi.stubGlobal("addEventListener", vi.fn());
  const { changeAddress, markDrawn, navigate } = await import("./address");

  navigate("/workbench?bus=orders");
  changeAddress({ bus: "busiest" }, "replace");
  vi.runAllTimers();
  expect(location.search).toBe("?bus=orders");

  markDrawn("/workbench");
  changeAddress({ at: 2 }, "replace");
  vi.runAllTimers();
  expect(location.search).toBe("?bus=orders&at=2");
});
