import { Menu } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useMutation } from "@tanstack/react-query";
import { apiUrl, remove } from "../../api/http";
import { DeletionDialog } from "../../components/forms/DeletionDialog";
import { IconButton } from "../../components/IconButton";
import { IconDots } from "../../components/icons";
import { navigate } from "../../lib/address";
import { programUrl } from "./address";
import { programPath } from "./api";
import { keepUnsaved } from "./form";

const FILES = { yaml: "Save as YAML", xml: "Save as XML", py: "Save as script" };

interface Props {
  name: string;
  isEdited: boolean;
  readOnly: boolean;
  onCopy(): void;
}

export function ProgramMenu({ name, isEdited, readOnly, onCopy }: Props) {
  const [asking, question] = useDisclosure();
  const deleting = useMutation({
    mutationFn: () => remove(programPath(name)),
    onSuccess() {
      keepUnsaved(programUrl({ program: name }), undefined);
      navigate(programUrl());
    },
  });
  return (
    <>
      <Menu position="bottom-end">
        <Menu.Target>
          <IconButton icon={IconDots} label="More" />
        </Menu.Target>
        <Menu.Dropdown>
          {isEdited && <Menu.Label>Files lack the unsaved changes</Menu.Label>}
          {Object.entries(FILES).map(([format, label]) => (
            <Menu.Item
              key={format}
              component="a"
              download
              href={apiUrl(programPath(name, "/file"), { format })}
            >
              {label}
            </Menu.Item>
          ))}
          {!readOnly && (
            <>
              <Menu.Divider />
              <Menu.Item onClick={onCopy}>Save under another name</Menu.Item>
              <Menu.Item c="var(--bad)" onClick={question.open}>
                Delete
              </Menu.Item>
            </>
          )}
        </Menu.Dropdown>
      </Menu>
      {asking && (
        <DeletionDialog name={name} deletion={deleting} onClose={question.close}>
          It stops, and disappears for everybody.
        </DeletionDialog>
      )}
    </>
  );
}
