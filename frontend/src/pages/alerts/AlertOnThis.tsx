import { Button } from "@mantine/core";
import { useMayOperate } from "../../api/queries";
import { IconBell } from "../../components/icons";
import { Link } from "../../components/Link";
import { type AlertsView, viewUrl } from "./view";

/** Leads to the editor, with a new rule on what is in view. */
export function AlertOnThis({ start }: { start: Partial<AlertsView> }) {
  if (!useMayOperate()) return null;
  return (
    <Button
      component={Link}
      href={viewUrl({ new: "1", ...start })}
      variant="default"
      flex="none"
      leftSection={<IconBell size={14} />}
    >
      Alert on this
    </Button>
  );
}
