import { Button } from "@mantine/core";
import { IconButton } from "../components/IconButton";
import { IconTrash } from "../components/icons";
import { Cell } from "./cells";
import type { EditorModel } from "./model";

type Header = [string, string];

interface Props {
  model: EditorModel;
  index: number;
  headers: Header[];
  readOnly: boolean;
}

export function Headers({ model, index, headers, readOnly }: Props) {
  const put = (at: number, ...added: Header[]) =>
    model.amend(index, { headers: [...headers.slice(0, at), ...added, ...headers.slice(at + 1)] });
  return (
    <div className="editor-headers">
      {headers.map(([name, value], at) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: names may repeat
        <div key={at}>
          <Cell
            label="Header name"
            value={name}
            readOnly={readOnly}
            onCommit={(typed) => put(at, [typed, value])}
          />
          <Cell
            label="Header value"
            value={value}
            readOnly={readOnly}
            onCommit={(typed) => put(at, [name, typed])}
          />
          {!readOnly && <IconButton icon={IconTrash} label="Remove the header" onClick={() => put(at)} />}
        </div>
      ))}
      {!headers.length && <p className="dim">This message has no headers.</p>}
      {!readOnly && (
        <Button variant="default" onClick={() => put(headers.length, ["name", ""])}>
          Add a header
        </Button>
      )}
    </div>
  );
}
