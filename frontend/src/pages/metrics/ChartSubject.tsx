import { Button } from "@mantine/core";
import { useAction } from "../../api/actions";
import { useWords } from "../../api/kinds";
import { useMayOperate } from "../../api/queries";
import type { WatchSpec } from "../../api/types";
import { IconChartLine } from "../../components/icons";
import { navigate } from "../../lib/address";
import { notifyFailure } from "../../lib/notifications";
import { addWatch, watchUrl } from "./watches";

/** Traffic's way to a chart: it watches the subject from now on. */
export function ChartSubject({ bus, subject }: WatchSpec) {
  const words = useWords();
  const watch = useAction({
    mutationFn: () => addWatch({ bus, subject }),
    onSuccess: ({ items }) => {
      // Whether spaces around a subject count depends on the kind of bus.
      const kept = items.some((each) => each.bus === bus && each.subject === subject);
      navigate(watchUrl({ bus, subject: kept ? subject : subject.trim() }));
    },
    onError: (error) => notifyFailure(`The ${words.subject} cannot be charted`, error),
  });
  if (!useMayOperate()) return null;
  return (
    <Button
      size="compact-xs"
      variant="subtle"
      color="gray"
      leftSection={<IconChartLine size={15} stroke={1.7} />}
      aria-label={`Chart this ${words.subject}`}
      title={`Chart this ${words.subject}, counting from now on`}
      loading={watch.isPending}
      onClick={() => watch.mutate()}
    >
      Chart
    </Button>
  );
}
