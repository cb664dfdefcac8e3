"""Protobuf, read with a descriptor set. The library is slow to load, so import this only when it is needed."""

from bus.codecs.protobuf.descriptors import DescriptorSet

__all__ = ["DescriptorSet"]
