import { Button } from "@mantine/core";
import { IconPlayerPauseFilled, IconPlayerPlayFilled } from "./icons";

export function PauseButton({ paused, onClick }: { paused: boolean; onClick(): void }) {
  const Glyph = paused ? IconPlayerPlayFilled : IconPlayerPauseFilled;
  return (
    <Button
      size="compact-xs"
      h={26}
      w={86}
      variant={paused ? "filled" : "default"}
      leftSection={<Glyph size={12} />}
      data-testid="pause"
      onClick={onClick}
    >
      {paused ? "Resume" : "Pause"}
    </Button>
  );
}
