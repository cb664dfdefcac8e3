import { Menu } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { apiUrl } from "../../api/http";
import { IconButton } from "../../components/IconButton";
import { IconDots } from "../../components/icons";
import { DeletionDialog } from "../../components/plans/DeletionDialog";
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
  function onDeleted(): void {
    keepUnsaved(programUrl({ program: name }), undefined);
    navigate(programUrl());
  }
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
        <DeletionDialog name={name} path={programPath(name)} onDeleted={onDeleted} onClose={question.close}>
          It stops, and disappears for everybody.
        </DeletionDialog>
      )}
    </>
  );
}
