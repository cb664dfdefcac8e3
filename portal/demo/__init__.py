"""A simulated trading floor, for `busboard up --demo`."""
