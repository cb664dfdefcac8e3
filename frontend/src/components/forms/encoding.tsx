/** Shows the encoding in which a file is read, and lets the user name another. */

import { Autocomplete, FileButton } from "@mantine/core";
import { type ComponentProps, useEffect, useRef, useState } from "react";
import { type FileText, isText, readText, telltale } from "../../api/files";
import { notify } from "../../lib/notifications";
import { FormDialog } from "./FormDialog";

const ENCODINGS = [
  ...["utf-8", "utf-16", "windows-1252", "windows-1250", "windows-1251", "windows-1253", "windows-1254"],
  ...["windows-1255", "windows-1256", "windows-1257", "shift_jis", "gb18030", "big5", "euc-kr"],
];
const LARGEST_PREVIEW_BYTES = 8 * 1024 * 1024;

/** `encoding` is the one to read the file in: what was typed, or else what the field shows. */
export function useEncoding(file: File | null) {
  const [typed, setTyped] = useState("");
  const [preview, setPreview] = useState<Partial<FileText> & { problem?: string }>({});
  useEffect(() => {
    setPreview({});
    if (!file || !isText(file) || file.size > LARGEST_PREVIEW_BYTES) return;
    const running = new AbortController();
    readText(file, typed, running.signal).then(
      ({ text, encoding }) => setPreview({ text: telltale(text), encoding }),
      (error: Error) => running.signal.aborted || setPreview({ problem: error.message }),
    );
    return () => running.abort();
  }, [file, typed]);
  return { typed, setTyped, preview, encoding: typed || (preview.encoding ?? "") };
}

interface FieldProps {
  choice: ReturnType<typeof useEncoding>;
}

export function EncodingField({ choice: { typed, setTyped, preview } }: FieldProps) {
  const { encoding, text, problem } = preview;
  return (
    <Autocomplete
      label="Encoding"
      placeholder="As the file shows"
      description={encoding ? `Read as ${encoding}${text ? `: ${text}` : ""}` : problem}
      inputWrapperOrder={["label", "input", "description"]}
      descriptionProps={{ fz: "xs" }}
      data={ENCODINGS}
      value={typed}
      onChange={setTyped}
    />
  );
}

interface DialogProps {
  file: File;
  onFile(file: File, encoding: string): void;
  onClose(): void;
}

function EncodingDialog({ file, onFile, onClose }: DialogProps) {
  const choice = useEncoding(file);
  return (
    <FormDialog
      title={`${file.name} is not in Unicode`}
      action="Read the file"
      onSubmit={() => {
        onClose();
        onFile(file, choice.encoding);
      }}
      onClose={onClose}
    >
      <span className="dim">If its letters look wrong below, choose another encoding.</span>
      <EncodingField choice={choice} />
    </FormDialog>
  );
}

interface ButtonProps extends Pick<DialogProps, "onFile"> {
  label: string;
  /** The file is taken as bytes. */
  isBinary?: boolean;
  /** `onFile` shows how this file is read, its encoding included. */
  isShown?(file: File): boolean;
  children: ComponentProps<typeof FileButton>["children"];
}

/** Asks before it gives a file whose encoding is a guess. */
export function TextFileButton({ label, isBinary, isShown, onFile, children }: ButtonProps) {
  const forgetFile = useRef<() => void>(null);
  const [doubtful, setDoubtful] = useState<File>();
  async function choose(file: File | null): Promise<void> {
    if (!file) return;
    // Whoever takes the file reports what is wrong with it.
    const found =
      isBinary || isShown?.(file) || !isText(file) ? undefined : await readText(file).catch(() => undefined);
    forgetFile.current?.();
    if (found && !/^(ascii|utf)/.test(found.encoding)) return setDoubtful(file);
    if (found) notify(`Read as ${found.encoding}`);
    onFile(file, "");
  }
  return (
    <>
      <FileButton resetRef={forgetFile} inputProps={{ "aria-label": label }} onChange={choose}>
        {children}
      </FileButton>
      {doubtful && <EncodingDialog file={doubtful} onFile={onFile} onClose={() => setDoubtful(undefined)} />}
    </>
  );
}
