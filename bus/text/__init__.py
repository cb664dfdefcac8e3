"""The one home of bytes to text, CSV, XML, durations, sizes and times."""
