import { Button, NativeSelect } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useAction } from "../../api/actions";
import { post, postJson } from "../../api/http";
import { IconPlayerPlayFilled } from "../../components/icons";
import { notifyFailure } from "../../lib/notifications";
import { programPath, variablesQuery } from "./api";
import { isActive, type State } from "./ProgramState";

interface Props {
  name: string;
  state: State | undefined;
  /** The set of variables that its properties name. */
  ownSet: string;
  isEdited: boolean;
  /** Saves what was edited, and says whether the program may start. */
  prepare(): Promise<boolean>;
  onStarted(): void;
  /** Hears why it did not start, and "" at each attempt. */
  onRefusal(reason: string): void;
}

export function RunControls({ name, state, ownSet, isEdited, prepare, onStarted, onRefusal }: Props) {
  const sets = useQuery(variablesQuery).data?.items ?? [];
  const [chosenSet, chooseSet] = useState("");
  const start = useAction({
    async mutationFn() {
      onRefusal("");
      if (!(await prepare())) return;
      await postJson(programPath(name, "/start"), { variable_set: chosenSet });
      onStarted();
    },
    onError: (error) => onRefusal(error.message),
  });
  const stop = useAction({
    mutationFn: () => post(programPath(name, "/stop")),
    onError: (error) => notifyFailure(`${name} was not stopped`, error),
  });
  return (
    <>
      {sets.length > 0 && (
        <NativeSelect
          maw={190}
          aria-label="Variables for this run"
          title="The set of variables for this run"
          data={[
            { value: "", label: ownSet ? `Its variables (${ownSet})` : "Its own variables" },
            ...sets.map((each) => each.name),
          ]}
          value={chosenSet}
          onChange={(event) => chooseSet(event.currentTarget.value)}
        />
      )}
      <Button
        variant={isActive(state) || isEdited ? "default" : "filled"}
        leftSection={<IconPlayerPlayFilled size={12} />}
        loading={start.isPending}
        onClick={() => start.mutate()}
      >
        {isEdited ? "Save and start" : isActive(state) ? "Restart" : "Start"}
      </Button>
      <Button
        variant="default"
        disabled={!isActive(state)}
        loading={stop.isPending}
        onClick={() => stop.mutate()}
      >
        Stop
      </Button>
    </>
  );
}
