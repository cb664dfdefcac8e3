"""Certified delivery, as a layer over a transport. See docs/certified.md."""
