"""The unit of a column of times that are numbers, where neither its name nor the user gives one."""

from bus.text.spreadsheets import is_serial
from bus.text.times import epoch_unit
from cep.row_files.conventions import TimeUnit
from cep.row_files.survey import ColumnSurvey

UNIT_WORDS = {
    TimeUnit.SECONDS: "seconds since 1970",
    TimeUnit.MILLISECONDS: "milliseconds since 1970",
    TimeUnit.MICROSECONDS: "microseconds since 1970",
    TimeUnit.NANOSECONDS: "nanoseconds since 1970",
    TimeUnit.DAYS: "a spreadsheet's dates",
}


def units_shown(survey: ColumnSurvey) -> set[TimeUnit]:
    """None if the numbers may as well count from the start of a run, and two if they are of several units."""
    lowest, highest = survey.lowest, survey.highest
    if is_serial(lowest) and is_serial(highest) and not survey.has_zero:
        return {TimeUnit.DAYS}
    if (unit := epoch_unit(highest)) is None or (unit == TimeUnit.SECONDS and survey.has_zero):
        return set()
    if low_unit := epoch_unit(lowest):
        return {TimeUnit(unit), TimeUnit(low_unit)}
    # Dates back to 1971 are of the same unit as the later ones.
    return {TimeUnit(unit)} if lowest > highest / 100 else set()
