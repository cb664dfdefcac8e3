"""The schema that the "Make metrics" form describes."""

from bus.errors import BusboardError
from cep.metrics.from_streams import datatype_for
from cep.metrics.measures.catalogue import function_named
from cep.metrics.schema import (
    FACT_RETENTION,
    Attribute,
    Cube,
    Datatype,
    Dimension,
    Hierarchy,
    Level,
    Measurement,
    MetricSchema,
    Retention,
)
from cep.metrics.slots import Slots, Unit
from cep.row_files.dates import zone_named
from portal.core.errors import ParameterError
from portal.metrics.schemas import DraftMeasurement, MakeMetrics
from portal.streams.models import Stream


def _measurement(draft: DraftMeasurement) -> Measurement:
    fixed = {each.name for each in function_named(draft.function).parameters if each.fixed}
    given = {name: value for name, value in draft.parameters.items() if value}
    return Measurement(
        name=draft.name,
        function=draft.function,
        unit=draft.unit,
        attributes={name: value for name, value in given.items() if name not in fixed},
        values={name: value for name, value in given.items() if name in fixed},
    )


def proposed_schema(request: MakeMetrics, stream: Stream) -> MetricSchema:
    """Retained facts keep every column, so that a later hierarchy can use any."""
    try:
        zone = zone_named(request.time_zone)
    except BusboardError as error:
        raise ParameterError("time_zone", str(error)) from None
    measurements = {draft.name: _measurement(draft) for draft in request.measurements}
    if not measurements or len(measurements) < len(request.measurements):
        raise ParameterError("measurements", "give at least one measurement, and each a name of its own")
    if not (request.dimensions or request.time_units):
        raise ParameterError("dimensions", "choose at least one column to group by, or one unit of time")
    used = {
        request.time_column,
        *request.dimensions,
        *(n for m in measurements.values() for n in m.attributes.values()),
    }
    attributes = {
        name: Attribute(name=name, datatype=datatype)
        for name, column_type in stream.schema
        if (name in used or request.keep_facts_days) and (datatype := datatype_for(column_type))
    }
    # No column can have this name, so it takes the row's own time.
    time = request.time_column or "_time"
    attributes.setdefault(time, Attribute(name=time, datatype=Datatype.TIMESTAMP))
    dimensions = {name: Dimension(name=name, attribute=name) for name in request.dimensions}
    for unit in [each for each in reversed(Unit) if each in request.time_units]:
        name = f"{unit.lower()}s" + "_" * (f"{unit.lower()}s" in dimensions)
        dimensions[name] = Dimension(name=name, attribute=time, slots=Slots(unit, zone=zone))
    hierarchy = Hierarchy(
        name="By"
        + (
            "".join(name.title().replace("_", "").replace("/", "") for name in request.dimensions)[:60]
            or "Time"
        ),
        levels=tuple(
            Level(name, bool(each.slots or not request.time_units)) for name, each in dimensions.items()
        ),
        measurements=tuple(measurements),
    )
    days = {FACT_RETENTION: request.keep_facts_days, f"{stream}/{hierarchy.name}": request.keep_days}
    return MetricSchema(
        name=request.name,
        attributes=attributes,
        dimensions=dimensions,
        measurements=measurements,
        cubes=(Cube(name=stream.name, hierarchies=(hierarchy,)),),
        retention=tuple(Retention(target, period, Unit.DAY) for target, period in days.items() if period),
        zone=zone,
    )
