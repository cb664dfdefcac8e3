"""Busboard's Python client; docs/client.md is the manual. It loads neither Django nor Celery."""

from portal.client.client import Client, connect
from portal.client.http import ClientError, UnreachableError
from portal.client.metrics import Node, Published, Schema

__all__ = ["Client", "ClientError", "Node", "Published", "Schema", "UnreachableError", "connect"]
