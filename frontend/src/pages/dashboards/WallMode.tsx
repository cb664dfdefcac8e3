import { useHotkeys } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { apiQuery } from "../../api/queries";
import { IconButton } from "../../components/IconButton";
import { IconX } from "../../components/icons";
import { wallClock, zoneLabel } from "../../lib/time";
import { useNowMs } from "../../lib/time/now";
import { useZone } from "../../lib/time/zone";
import { HOUR, rangeLabel, type TimeRange } from "../../metrics/range";
import { ConnectionBanner } from "../../shell/ConnectionBanner";
import { dashboardPath } from "./api";
import { BusWarning } from "./DashboardBar";
import { showWall } from "./view";

const RENEW_LOGIN_MS = HOUR * 1000;

/** A clock that ticks shows that the screen has not frozen. */
function Clock() {
  const zone = useZone();
  const nowMs = useNowMs();
  return (
    <span className="number">
      {wallClock(nowMs, zone).clock} <span className="dim">{zoneLabel(zone)}</span>
    </span>
  );
}

interface Props {
  name: string;
  title: string;
  range?: TimeRange;
  children: ReactNode;
}

/** Covers the whole window, side bar included. */
export function WallMode({ name, title, range, children }: Props) {
  const zone = useZone();
  useQuery({
    ...apiQuery(dashboardPath(name), { wall: true }),
    refetchInterval: RENEW_LOGIN_MS,
    refetchIntervalInBackground: true,
  });
  useHotkeys([["Escape", () => showWall(false)]]);
  useEffect(
    () => () => {
      if (document.fullscreenElement) void document.exitFullscreen();
    },
    [],
  );
  return (
    <div className="pane wall">
      <header className="page-bar board-bar">
        <h1 className="clip">{title}</h1>
        <BusWarning />
        <span className="push dim">{range && rangeLabel(range, zone)}</span>
        <Clock />
        <IconButton icon={IconX} label="Leave wall mode" onClick={() => showWall(false)} />
      </header>
      <ConnectionBanner />
      {children}
    </div>
  );
}
