import { Button, NativeSelect, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { useAction } from "../../../api/actions";
import { ApiError, remove } from "../../../api/http";
import { useWordsOfBus } from "../../../api/kinds";
import { useTopic } from "../../../api/live";
import { apiQuery, useMayOperate } from "../../../api/queries";
import type { WatchList, WatchSpec } from "../../../api/types";
import { Empty } from "../../../components/Empty";
import { IconButton } from "../../../components/IconButton";
import { IconX } from "../../../components/icons";
import { Link } from "../../../components/Link";
import { Loading } from "../../../components/Loading";
import type { Column } from "../../../components/lists/StatusTable";
import { DeletionDialog } from "../../../components/plans/DeletionDialog";
import { notifyFailure } from "../../../lib/notifications";
import { addWatch, WATCHES_PATH, watchUrl } from "../watches";
import { Table } from "./ListView";

function AddWatch({ onAdded }: { onAdded(): void }) {
  const buses = useTopic("buses", {}).frame?.items.map(({ name }) => name) ?? [];
  const [chosen, setChosen] = useState("");
  const [subject, setSubject] = useState("");
  const bus = chosen || (buses[0] ?? "");
  const label = `${useWordsOfBus(bus).Subject} or pattern`;
  const add = useAction({
    mutationFn: () => addWatch({ bus, subject }),
    onSuccess: () => {
      setSubject("");
      onAdded();
    },
  });

  function submit(event: FormEvent): void {
    event.preventDefault();
    add.mutate();
  }

  return (
    <form className="metrics-tools watch-form" onSubmit={submit} onChange={() => add.reset()}>
      <NativeSelect
        aria-label="Bus"
        data={buses}
        value={bus}
        onChange={(event) => setChosen(event.currentTarget.value)}
      />
      <TextInput
        required
        w={360}
        aria-label={label}
        placeholder={label}
        value={subject}
        error={add.error?.message}
        onChange={(event) => setSubject(event.currentTarget.value)}
      />
      <Button type="submit" loading={add.isPending}>
        Watch
      </Button>
    </form>
  );
}

function isLoss(error: Error | null): boolean {
  return error instanceof ApiError && "plan" in error.problem;
}

export function Watches() {
  const mayChange = useMayOperate();
  const { data, error, refetch } = useQuery({ ...apiQuery<WatchList>(WATCHES_PATH), gcTime: 0 });
  const stop = useAction({
    mutationFn: (watch: WatchSpec) => remove(WATCHES_PATH, watch),
    onSuccess: () => refetch(),
    onError: (failure) => isLoss(failure) || notifyFailure("The subject is still watched", failure),
  });
  // It is asked about only if a rule needs it.
  const needed = isLoss(stop.error) && stop.variables;
  if (error) return <Empty title="The watches cannot be listed">{error.message}</Empty>;
  if (!data) return <Loading />;
  const columns: Column<WatchSpec>[] = [
    { title: "Bus", width: 200, cell: ({ bus }) => bus },
    { title: "Subject or pattern", cell: (watch) => <Link href={watchUrl(watch)}>{watch.subject}</Link> },
    {
      title: "",
      numeric: true,
      cell: (watch) =>
        mayChange && (
          <IconButton
            icon={IconX}
            size={20}
            label={`Stop watching ${watch.subject}`}
            onClick={() => stop.mutate(watch)}
          />
        ),
    },
  ];
  return (
    <>
      {mayChange && <AddWatch onAdded={() => refetch()} />}
      {needed && (
        <DeletionDialog
          name={`the watch of ${needed.subject}`}
          path={WATCHES_PATH}
          params={needed}
          onDeleted={() => {
            stop.reset();
            refetch();
          }}
          onClose={stop.reset}
        >
          What it has counted stays in the charts.
        </DeletionDialog>
      )}
      {data.items.length ? (
        <Table label="Watches" columns={columns} rows={data.items} />
      ) : (
        <Empty title="No subject is watched">
          A watched subject or pattern gets a chart of its own.{" "}
          {mayChange ? "Add one above." : "An operator can add one."}
        </Empty>
      )}
    </>
  );
}
