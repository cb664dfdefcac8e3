import { ApiError } from "./http";

/** Sorts a refusal: to the box that its `part` names, or else under "" for the form as a whole. */
export function fieldErrors(error: Error | null, fields: readonly string[]): Map<string, string> {
  const part = (error instanceof ApiError && error.problem.part) || "";
  return new Map(error ? [[fields.includes(part) ? part : "", error.message]] : []);
}
