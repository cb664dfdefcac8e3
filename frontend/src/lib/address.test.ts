import { afterEach, expect, test, vi } from "vitest";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

test("a page that is being left cannot change the next page's address", async () => {
  const location = new URL("http://localhost/traffic");
  const go = (_state, _title, href) => Object.assign(location, { href });
  vi.useFakeTimers();
  vi.resetModules();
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

test("quick small moves rewrite the address once, and Back returns to the last of them", async () => {
  const location = new URL("http://localhost/traffic");
  const steps = [];
  const record = (kind) => (_state, _title, href) => {
    location.href = href;
    steps.push(kind + location.search);
  };
  vi.useFakeTimers();
  vi.resetModules();
  vi.stubGlobal("location", location);
  vi.stubGlobal("history", { pushState: record("push"), replaceState: record("replace") });
  const { changeAddress } = await import("./address");

  for (const message of [1, 2, 3]) changeAddress({ message }, "replace");
  changeAddress({ subject: "a" }, "push");
  changeAddress({ subject: "a" }, "push");
  vi.runAllTimers();
  expect(steps).toEqual(["replace?message=3", "push?message=3&subject=a"]);
});
