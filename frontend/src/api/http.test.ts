import { expect, test, vi } from "vitest";
import { fieldErrors } from "./fieldErrors";
import { ApiError, getJson, messagePath, postJson } from "./http";

test.each([
  [400, '{"detail": "no such field"}', "no such field", false],
  [422, '{"detail": [1]}', "The server answered 422.", false],
  [502, "<html>Bad Gateway</html>", "The server answered 502.", true],
])("an answer of %d with %s is reported as %j", async (status, body, message, transient) => {
  vi.stubGlobal("fetch", async () => new Response(body, { status }));
  await expect(getJson("/me")).rejects.toMatchObject({ status, message, transient });
});

test("no answer is worth retrying, but a cancelled request is not", async () => {
  vi.stubGlobal("fetch", () => Promise.reject(new TypeError("failed")));
  await expect(getJson("/me")).rejects.toMatchObject({ status: 0, transient: true });
  await expect(getJson("/me", {}, AbortSignal.abort())).rejects.not.toBeInstanceOf(ApiError);
});

test("an ended login leads to the login page, and from there back", async () => {
  vi.stubGlobal("fetch", async () => new Response("", { status: 401 }));
  vi.stubGlobal("location", { pathname: "/board/traffic", search: "?bus=a", assign: vi.fn() });
  await expect(getJson("/me")).rejects.toThrow("401");
  expect(location.assign).toHaveBeenCalledWith("/board/login/?next=%2Fboard%2Ftraffic%3Fbus%3Da");
});

test("a post goes under the site's prefix, with its names escaped and the CSRF token", async () => {
  vi.stubGlobal("fetch", async (url, { headers }) => Response.json([url, headers["X-CSRFToken"]]));
  expect(await postJson(messagePath("a/b", "1#2"), {})).toEqual([
    "/board/api/v1/buses/a%2Fb/messages/1%232",
    "token",
  ]);
});

test.each([
  ["a field of the form", new ApiError(400, { detail: "bad", part: "name" }), [["name", "bad"]]],
  ["a field that the form lacks", new ApiError(400, { detail: "bad", part: "bus" }), [["", "bad"]]],
  ["no field", new Error("bad"), [["", "bad"]]],
  ["nothing", null, []],
])("an error about %s has its place", (_name, error, expected) => {
  expect([...fieldErrors(error, ["name"])]).toEqual(expected);
});
