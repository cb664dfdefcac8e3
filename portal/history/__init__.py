"""Messages on disk. Recordings, rolling history and evidence share its files."""
