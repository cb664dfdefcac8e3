import { Kbd } from "@mantine/core";
import { Fragment } from "react";

export type Shortcut = readonly [keys: readonly string[], action: string];

export function Shortcuts({ shortcuts }: { shortcuts: readonly Shortcut[] }) {
  return (
    <dl className="facts shortcuts">
      {shortcuts.map(([keys, action]) => (
        <Fragment key={action}>
          <dt>
            {keys.map((key) => (
              <Kbd key={key} size="xs" ml={3}>
                {key}
              </Kbd>
            ))}
          </dt>
          <dd>{action}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
