"""The one WebSocket of a page. docs/api.md describes its protocol."""
