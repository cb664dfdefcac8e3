"""From a MetricSchema to XML that reads back as the same schema."""

import re
from collections.abc import Mapping
from datetime import UTC, timezone
from html import unescape
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from cep.metrics.schema import Datatype, Dimension, Hierarchy, Measurement, MetricSchema, Named

_ATTRIBUTE_TAG = re.compile(r"""<(?:[\w.-]+:)?attribute\s(?:[^<>"']|"[^"]*"|'[^']*')*+>""", re.IGNORECASE)
_NAME = re.compile(r"""\sname\s*=\s*(["'])(.*?)\1""", re.IGNORECASE)
_DATATYPE = re.compile(r"""(\sdata[-_]?type\s*=\s*["'])[^"']*""", re.IGNORECASE)


def write_schema(schema: MetricSchema) -> str:
    root = _named(None, "schema", schema, time_zone=zone_name(schema) if schema.zone != UTC else "")
    attributes, dimensions, measurements, cubes = (
        SubElement(root, tag) for tag in ("attributes", "dimensions", "measurements", "cubes")
    )
    for attribute in schema.attributes.values():
        _named(attributes, "attribute", attribute, datatype=attribute.datatype)
    for dimension in schema.dimensions.values():
        _dimension(dimensions, dimension)
    for measurement in schema.measurements.values():
        _measurement(measurements, measurement)
    for cube in schema.cubes:
        hierarchies = SubElement(_named(cubes, "cube", cube), "hierarchies")
        for hierarchy in cube.hierarchies:
            _hierarchy(hierarchies, hierarchy)
    policies = SubElement(root, "retention-policies") if schema.retention else None
    for policy in schema.retention:
        minute = policy.minute_of_day
        _add(
            policies,
            "retention-policy",
            type=policy.target,
            period=policy.period,
            unit=policy.unit,
            purge_time_of_day="-1" if minute is None else f"{minute // 60:02}{minute % 60:02}",
            purge_frequency_period=policy.every_ms,
        )
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def with_datatypes(xml: str, datatypes: Mapping[str, Datatype]) -> str:
    """The user's own XML, in which only these attributes' types are changed."""

    def retyped(tag: re.Match[str]) -> str:
        name = _NAME.search(tag[0])
        datatype = name and datatypes.get(unescape(name[2]).strip())
        return _DATATYPE.sub(rf"\g<1>{datatype}", tag[0]) if datatype else tag[0]

    return _ATTRIBUTE_TAG.sub(retyped, xml)


def zone_name(schema: MetricSchema) -> str:
    name = str(schema.zone)
    return name.removeprefix("UTC") or name if isinstance(schema.zone, timezone) else name


def _add(parent: Element | None, tag: str, /, **settings: object) -> Element:
    """What is empty is left out."""
    written = {name.replace("_", "-"): str(value) for name, value in settings.items() if value}
    return Element(tag, written) if parent is None else SubElement(parent, tag, written)


def _named(parent: Element | None, tag: str, item: Named, **settings: object) -> Element:
    element = _add(
        parent, tag, name=item.name, display_name=item.display_name, **settings, description=item.description
    )
    properties = SubElement(element, "properties") if item.properties else None
    for name, value in item.properties.items():
        _add(properties, "property", name=name, value=value)
    return element


def _dimension(parent: Element, dimension: Dimension) -> None:
    slots = dimension.slots
    timing = {"unit": slots.unit, "frequency": slots.frequency, "qtrOffset": slots.offset} if slots else {}
    _named(
        parent,
        "time-dimension" if slots else "dimension",
        dimension,
        attribute_ref=dimension.attribute,
        **timing,
    )


def _measurement(parent: Element, measurement: Measurement) -> None:
    element = _named(parent, "measurement", measurement, unit=measurement.unit, datatype=measurement.datatype)
    for name in measurement.depends:
        _add(element, "depends", ref=name)
    call = _add(element, "metric-function", ref=measurement.function)
    given = {**measurement.attributes, **measurement.values}
    parameters = SubElement(call, "function-params") if given else None
    for name in given:
        attribute, value = measurement.attributes.get(name), measurement.values.get(name)
        _add(parameters, "function-param", name=name, attribute_ref=attribute, value=value)


def _hierarchy(parent: Element, hierarchy: Hierarchy) -> None:
    element = _named(parent, "hierarchy", hierarchy, enabled="" if hierarchy.enabled else "false")
    dimensions, measurements = SubElement(element, "dimensions"), SubElement(element, "measurement-refs")
    for level in hierarchy.levels:
        dimension = _add(
            dimensions, "dimension", ref=level.dimension, compute="" if level.compute else "false"
        )
        for name in level.excluded:
            _add(dimension, "exclude", ref=name)
    for name in hierarchy.measurements:
        _add(measurements, "measurement", ref=name)
