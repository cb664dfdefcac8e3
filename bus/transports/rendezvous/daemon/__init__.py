"""A one-machine development daemon for the Rendezvous protocol. See docs/rendezvous.md."""
