import { Button, Group, Input, Stack } from "@mantine/core";
import type { Rewrite } from "../../../api/types";
import { TextField } from "../../../components/forms/fields";
import { IconButton } from "../../../components/IconButton";
import { IconPlus, IconX } from "../../../components/icons";

const BOX = { required: true, flex: 1, classNames: { input: "mono" } };

interface Props {
  rewrites: readonly Rewrite[];
  error: string | undefined;
  onChange(rewrites: Rewrite[]): void;
}

export function Rewrites({ rewrites, error, onChange }: Props) {
  return (
    <Stack gap={6}>
      <div>
        <Input.Label size="xs">Subject rewrites</Input.Label>
        <Input.Description size="xs">
          The first pattern that matches applies, and the target's wildcards take what it matched. Other
          subjects stay as they are.
        </Input.Description>
      </div>
      {rewrites.map((rewrite, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a rewrite is identified by its place
        <Group key={index} gap={6} wrap="nowrap">
          <TextField
            {...BOX}
            autoFocus
            aria-label={`Pattern ${index + 1}`}
            placeholder="orders.>"
            value={rewrite.pattern}
            onChange={(pattern) => onChange(rewrites.with(index, { ...rewrite, pattern }))}
          />
          <span className="dim">→</span>
          <TextField
            {...BOX}
            aria-label={`Target ${index + 1}`}
            placeholder="test.orders.>"
            value={rewrite.to}
            onChange={(to) => onChange(rewrites.with(index, { ...rewrite, to }))}
          />
          <IconButton
            icon={IconX}
            label={`Remove rewrite ${index + 1}`}
            onClick={() => onChange(rewrites.toSpliced(index, 1))}
          />
        </Group>
      ))}
      {error && (
        <Input.Error size="xs" role="alert">
          {error}
        </Input.Error>
      )}
      <Button
        size="compact-xs"
        variant="subtle"
        mr="auto"
        leftSection={<IconPlus size={13} />}
        onClick={() => onChange([...rewrites, { pattern: "", to: "" }])}
      >
        Add a rewrite
      </Button>
    </Stack>
  );
}
