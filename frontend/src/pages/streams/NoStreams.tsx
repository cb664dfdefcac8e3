import { Button } from "@mantine/core";
import { useMe } from "../../api/queries";
import { Command, Empty } from "../../components/Empty";
import { Link } from "../../components/Link";
import { siteUrl } from "../../lib/site";

export function NoStreams() {
  const admin = useMe()?.role === "admin";
  return (
    <Empty title="No streams yet">
      <span>A stream turns a subject's messages into typed rows, which queries filter, count and join.</span>
      <span>
        {admin ? "To make one, select" : "An admin makes one by selecting"} a subject in Traffic and{" "}
        {admin ? "press" : "pressing"} <b>Make a stream</b>.
      </span>
      <Button component={Link} href={siteUrl("traffic")} variant={admin ? "filled" : "default"}>
        Go to Traffic
      </Button>
      {admin && (
        <>
          <span>To see streams and queries at work on simulated traffic, start Busboard with:</span>
          <Command>busboard up --demo</Command>
        </>
      )}
    </Empty>
  );
}
