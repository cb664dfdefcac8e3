"""Metrics: facts rolled up through hierarchies. docs/metrics.md is the manual. Nothing here reads a clock.

XML becomes a MetricSchema (xml_reading), and each of its hierarchies a plan (plan). A Rollup turns facts
into additions to nodes, which hold mergeable states (summaries); functions read values from those.

A package that supplies a metric function needs only the names below.
"""

from cep.metrics.measures.custom import MetricFunction
from cep.metrics.measures.functions import Parameter
from cep.metrics.schema import Datatype

__all__ = ["Datatype", "MetricFunction", "Parameter"]
