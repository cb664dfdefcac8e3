import { QueryClient, queryOptions, useQuery } from "@tanstack/react-query";
import type { Params } from "../lib/site";
import { ApiError, getJson } from "./http";
import type { Me } from "./types";

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      retry: (_failures, error) => error instanceof ApiError && error.transient,
      retryDelay: 2000,
      refetchOnWindowFocus: false,
      // Messages can be large, and few are looked at twice.
      gcTime: 5000,
      // The server is often on this machine, where it makes no difference whether the browser is online.
      networkMode: "always",
    },
    mutations: { networkMode: "always" },
  },
});

export function apiQuery<T>(path: string, params: Params = {}) {
  return queryOptions({
    queryKey: [path, params],
    queryFn: ({ signal }) => getJson<T>(path, params, signal),
  });
}

export function useMe(): Me | undefined {
  return useQuery({ ...apiQuery<Me>("/me"), staleTime: 60_000 }).data;
}

/** To send messages and rows, and to handle alerts. */
export function useMaySend(): boolean {
  const role = useMe()?.role;
  return role === "operator" || role === "admin";
}

/** Also to make and change things, such as lists, recordings and rules. */
export function useMayOperate(): boolean {
  const isRestricted = Boolean(useMe()?.restricted_role);
  return useMaySend() && !isRestricted;
}
