import { ActionIcon, type ActionIconProps, Tooltip } from "@mantine/core";
import type { Icon } from "@tabler/icons-react";
import type { ComponentProps } from "react";

interface Props extends ActionIconProps, Omit<ComponentProps<"button">, keyof ActionIconProps> {
  icon: Icon;
  label: string;
  /** Makes it a switch. */
  pressed?: boolean;
}

export function IconButton({ icon: Glyph, label, pressed, size = 26, ...props }: Props) {
  return (
    <Tooltip label={label}>
      <ActionIcon
        variant={pressed ? "filled" : "subtle"}
        color={pressed ? undefined : "gray"}
        size={size}
        aria-label={label}
        aria-pressed={pressed}
        {...props}
      >
        <Glyph size={16} stroke={1.7} />
      </ActionIcon>
    </Tooltip>
  );
}
