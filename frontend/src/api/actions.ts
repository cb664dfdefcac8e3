import {
  type MutateOptions,
  replaceEqualDeep,
  type UseMutationOptions,
  type UseMutationResult,
  useMutation,
} from "@tanstack/react-query";
import { useRef } from "react";
import { ignoreRepeats } from "../lib/repeats";

/** A mutation that happens once, however often it is asked for by one gesture or while it is under way. */
export function useAction<Data, Variables = void>(options: UseMutationOptions<Data, Error, Variables>) {
  const mutation = useMutation(options);
  const underWay = useRef<{ variables: Variables; outcome: Promise<Data> }>(undefined);
  function mutateAsync(variables: Variables, callbacks?: MutateOptions<Data, Error, Variables>) {
    ignoreRepeats();
    const last = underWay.current;
    if (last && replaceEqualDeep(last.variables, variables) === last.variables) return last.outcome;
    const outcome: Promise<Data> = mutation.mutateAsync(variables, callbacks).finally(() => {
      if (underWay.current?.outcome === outcome) underWay.current = undefined;
    });
    underWay.current = { variables, outcome };
    return outcome;
  }
  // The failure is in `error`.
  const mutate = (...given: Parameters<typeof mutateAsync>) => void mutateAsync(...given).catch(() => {});
  return { ...mutation, mutate, mutateAsync } as UseMutationResult<Data, Error, Variables>;
}
