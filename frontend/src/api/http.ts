import { csrfToken, goToLogin, type Params, siteUrl } from "../lib/site";
import type { Problem } from "./types";

export class ApiError extends Error {
  /** `status` is 0 when no answer came. */
  constructor(
    readonly status: number,
    readonly problem: Problem,
  ) {
    super(problem.detail);
  }

  get transient(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

export function apiUrl(path: string, params: Params = {}): string {
  return siteUrl(`api/v1${path}`, params);
}

export function busPath(bus: string, rest: string): string {
  return `/buses/${encodeURIComponent(bus)}${rest}`;
}

export function messagePath(bus: string, id: string, rest = ""): string {
  return busPath(bus, `/messages/${encodeURIComponent(id)}${rest}`);
}

async function problemOf(response: Response): Promise<Problem> {
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  return typeof body?.detail === "string" ? body : { detail: `The server answered ${response.status}.` };
}

export async function request(path: string, params: Params = {}, init: RequestInit = {}): Promise<Response> {
  const response = await fetch(apiUrl(path, params), init).catch((error) => {
    throw init.signal?.aborted ? error : new ApiError(0, { detail: "The server cannot be reached." });
  });
  if (response.status === 401) goToLogin();
  if (!response.ok) throw new ApiError(response.status, await problemOf(response));
  return response;
}

export async function getJson<T>(path: string, params: Params = {}, signal?: AbortSignal): Promise<T> {
  return (await request(path, params, { signal })).json();
}

export async function getText(path: string, params: Params = {}): Promise<string> {
  return (await request(path, params)).text();
}

export async function postJson<T>(path: string, body: object, signal?: AbortSignal): Promise<T> {
  const headers = { "X-CSRFToken": csrfToken(), "Content-Type": "application/json" };
  return (await request(path, {}, { method: "POST", headers, body: JSON.stringify(body), signal })).json();
}

export function remove(path: string, params: Params = {}): Promise<Response> {
  return request(path, params, { method: "DELETE", headers: { "X-CSRFToken": csrfToken() } });
}

export function post(path: string, params: Params = {}): Promise<Response> {
  return request(path, params, { method: "POST", headers: { "X-CSRFToken": csrfToken() } });
}
