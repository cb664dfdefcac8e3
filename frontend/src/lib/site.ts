/** Where the application is served. A proxy may put it under a prefix, so every address starts here. */

export type Params = Record<string, string | number | boolean | readonly string[] | undefined>;

function meta(name: string): string {
  return document.querySelector<HTMLMetaElement>(`meta[name="${name}"]`)?.content ?? "";
}

export function csrfToken(): string {
  return meta("csrf-token");
}

/** Sets each parameter; an empty or false one is removed, and a list is repeated. */
export function applyParams(query: URLSearchParams, params: Params): URLSearchParams {
  for (const [name, value] of Object.entries(params)) {
    query.delete(name);
    if (typeof value === "object") for (const item of value) query.append(name, item);
    else if (value !== undefined && value !== "" && value !== false) query.set(name, String(value));
  }
  return query;
}

export function withQuery(path: string, query: URLSearchParams): string {
  const text = query.toString();
  return text ? `${path}?${text}` : path;
}

export function siteUrl(path: string, params: Params = {}): string {
  return withQuery(meta("busboard-root") + path, applyParams(new URLSearchParams(), params));
}

export function goToLogin(): void {
  location.assign(siteUrl("login/", { next: location.pathname + location.search }));
}
