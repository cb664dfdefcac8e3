"""Computing on messages and rows, with no I/O and the time passed in."""
