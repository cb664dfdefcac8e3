import type { Params } from "../../lib/site";
import { FormDialog } from "../forms/FormDialog";
import { FileReadingView } from "./FileReadingView";
import { useFileReading } from "./useFileReading";

interface Props {
  file: File;
  /** The route that reads it, and that route's own parameters. */
  path: string;
  fixed: Params;
  noun: string;
  action: string;
  onAccept(params: Params): void;
  onClose(): void;
}

/** For a file that has been chosen already. */
export function FileReadingDialog({ file, path, fixed, noun, action, onAccept, onClose }: Props) {
  const state = useFileReading(path, fixed, file);
  return (
    <FormDialog
      title={file.name}
      size={760}
      action={action}
      error={state.problem}
      disabled={!state.isSound}
      onSubmit={() => {
        onClose();
        onAccept({ ...fixed, ...state.params });
      }}
      onClose={onClose}
    >
      <FileReadingView state={state} noun={noun} />
    </FormDialog>
  );
}
