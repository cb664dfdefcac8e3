"""A cube's own time, by which slots close. Facts may be of any year, whenever they arrive."""

import msgspec


class CubeTime(msgspec.Struct, frozen=True):
    # The latest fact's time less the allowed lateness; 0 until there has been a fact.
    watermark_us: int = 0
    # The time of whatever feeds the cube. It stands still while that is down.
    source_us: int = 0

    def after(self, latest_fact_us: int | None, source_us: int, lateness_us: int, now_us: int) -> "CubeTime":
        """While no facts come, it moves on as the source's time does."""
        if latest_fact_us is not None:
            reached_us = latest_fact_us - lateness_us
        elif self.watermark_us and self.source_us:
            reached_us = self.watermark_us + source_us - self.source_us
        else:
            reached_us = 0
        return CubeTime(max(self.watermark_us, min(reached_us, now_us - lateness_us)), source_us)
