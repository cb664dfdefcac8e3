"""Keyed tables and their replication; docs/tables.md is the manual. Nothing here does I/O or reads a clock.

A Copy holds one partition's rows (copy). A leader's Server answers the requests (protocol) with which a
Follower loads and checks its own.
"""
