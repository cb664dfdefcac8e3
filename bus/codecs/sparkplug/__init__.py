"""Sparkplug B, which is known by its topics. The field numbers are those of Eclipse Sparkplug 3.0, chapter 6."""

from bus.codecs.sparkplug.births import Births
from bus.codecs.sparkplug.reader import FORMAT, RECORDS, SparkplugPayload
from bus.codecs.sparkplug.topics import NAMESPACE, read_topic

__all__ = ["FORMAT", "NAMESPACE", "RECORDS", "Births", "SparkplugPayload", "read_topic"]
