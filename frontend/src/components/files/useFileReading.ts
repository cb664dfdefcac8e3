import { useEffect, useState } from "react";
import { postFile } from "../../api/files";
import type { ApiError } from "../../api/http";
import type { FileReading } from "../../api/types";
import type { Params } from "../../lib/site";
import { useEncoding } from "../forms/encoding";

const AS_THE_FILE_SHOWS = {
  separator: "",
  header_line: "",
  spaces: "",
  date_order: "",
  decimal_mark: "",
  time_unit: "",
  time_zone: "",
  /** By the file's columns: the name to read each as, or nothing to leave it out. */
  columns: {} as Record<string, string>,
};
const TYPING_PAUSE_MS = 150;

export type Choices = typeof AS_THE_FILE_SHOWS;
export type FileReadingState = ReturnType<typeof useFileReading>;

interface Answer {
  file: File;
  reading?: FileReading;
  problem?: string;
}

/** A dry run of the route at `path`, again after each correction. `params` then stores the file as it is shown. */
export function useFileReading(path: string, fixed: Params, file: File | null) {
  const encoding = useEncoding(file);
  const [chosen, setChosen] = useState({ file, choices: AS_THE_FILE_SHOWS });
  const [answer, setAnswer] = useState<Answer>();
  const choices = chosen.file === file ? chosen.choices : AS_THE_FILE_SHOWS;
  const { columns, ...options } = choices;
  const params: Params = {
    ...options,
    column: Object.entries(columns).map(([column, name]) => `${name}=${column}`),
    encoding: encoding.encoding,
  };
  const asked = JSON.stringify({ ...fixed, ...params, dry_run: true });
  useEffect(() => {
    if (!file) return;
    const running = new AbortController();
    const timer = setTimeout(async () => {
      try {
        const response = await postFile(path, JSON.parse(asked), file, running.signal);
        setAnswer({ file, reading: await response.json() });
      } catch (error) {
        const { message, problem } = error as ApiError;
        if (!running.signal.aborted)
          setAnswer({ file, reading: problem?.reading as FileReading | undefined, problem: message });
      }
    }, TYPING_PAUSE_MS);
    return () => {
      clearTimeout(timer);
      running.abort();
    };
  }, [path, asked, file]);

  function change(changes: Partial<Choices>): void {
    // Another header has other columns.
    const kept = "separator" in changes || "header_line" in changes ? {} : columns;
    setChosen({ file, choices: { ...choices, columns: kept, ...changes } });
  }

  const current = answer?.file === file ? answer : undefined;
  return {
    encoding,
    choices,
    change,
    params,
    reading: current?.reading,
    problem: current?.problem,
    isPending: file !== null && !current,
    isSound: current !== undefined && !current.problem,
  };
}
