from bus.log import Gap
from portal.runtime.component import Progress


def report_gap(gap: Gap, source: str, progress: Progress) -> None:
    if gap.missed is None:
        progress.note_error(f"Redis lost data of {source}")
    else:
        progress.count_dropped(gap.missed, f"they left the log of {source} before they were read")
