import { Button, CloseButton } from "@mantine/core";
import { useState } from "react";
import { useMayOperate } from "../../../api/queries";
import { IconBookmark, IconPlayerRecord } from "../../../components/icons";
import { RecordDialog } from "../../recordings/RecordDialog";
import { changeView, type TrafficView, useSelection } from "../view";
import { KeepDialog } from "./KeepDialog";

const LOOK = { size: "compact-xs", variant: "subtle", color: "gray" };

export function KeepingButtons({ view }: { view: TrafficView }) {
  const { marked } = useSelection();
  const [dialog, setDialog] = useState<"record" | "keep" | null>(null);
  const close = () => setDialog(null);
  const { bus, subject, text, regex, where, invert } = view;
  if (!useMayOperate()) return null;
  return (
    <>
      {!view.recording && (
        <Button
          {...LOOK}
          title="Record the matching messages from now on"
          leftSection={<IconPlayerRecord size={15} stroke={1.7} />}
          onClick={() => setDialog("record")}
        >
          Record
        </Button>
      )}
      <Button
        {...LOOK}
        title="Keep the matching or the selected messages as a recording, or as a file of any format"
        leftSection={<IconBookmark size={15} stroke={1.7} />}
        onClick={() => setDialog("keep")}
      >
        {marked.length > 0 ? `Keep ${marked.length}` : "Keep"}
      </Button>
      {marked.length > 0 && (
        <CloseButton size="sm" aria-label="Clear the selection" onClick={() => changeView({ marked: [] })} />
      )}
      {dialog === "record" && (
        <RecordDialog bus={bus} filter={{ subject, text, regex, where, invert }} onClose={close} />
      )}
      {dialog === "keep" && <KeepDialog view={view} onClose={close} />}
    </>
  );
}
