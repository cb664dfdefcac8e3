/** The routes of programs and variables, and what they take and give. */

import { postFile } from "../../api/files";
import { apiQuery } from "../../api/queries";
import type { components } from "../../api/schema";

type Schemas = components["schemas"];
export type ConsoleMessage = Schemas["ConsoleMessage"];
export type DatabaseList = Schemas["DatabaseList"];
export type LogLine = Schemas["LogLine"];
export type PreviewField = Schemas["PreviewField"];
export type Program = Schemas["Program"];
export type ProgramConsole = Schemas["ProgramConsole"];
export type ProgramInfo = Schemas["ProgramInfo"];
export type ProgramResponse = Schemas["Response"];
export type ResponsePreview = Schemas["ResponsePreview"];
export type RowSet = Schemas["RowSet"];
export type SavedProgram = Schemas["SaveProgram"];
export type SimulatorProposal = Schemas["SimulatorProposal"];
export type Template = Schemas["Template"];
export type VariableSet = Schemas["VariableSetInfo"];
export type Kind = Program["kind"];
export type Values = Record<string, string>;

export const KINDS: readonly Kind[] = ["publisher", "subscriber", "simulator"];

export const variablesQuery = apiQuery<Schemas["VariableSetList"]>("/variables", { limit: 1000 });

export function programPath(name: string, rest = ""): string {
  return `/programs/${encodeURIComponent(name)}${rest}`;
}

export async function upload<T>(path: string, file: File, encoding: string): Promise<T> {
  return (await postFile(path, { file_name: file.name, encoding }, file)).json();
}
