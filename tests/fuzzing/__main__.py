"""`scripts/fuzz [SECONDS [TARGET...]]`: shares the time among the targets, one process after another."""

import subprocess
import sys

from tests.fuzzing.targets import AREAS, targets_of

FOLDER = ".fuzzing"
TARGETS = {name: area for area in AREAS for name in targets_of(area)}


def main(seconds="600", *names):
    if not seconds.isdecimal() or set(names) - TARGETS.keys():
        sys.exit(f"usage: scripts/fuzz [SECONDS [TARGET...]], with targets among {', '.join(TARGETS)}")
    names = names or list(TARGETS)
    # libFuzzer takes 0 to mean for ever.
    share = max(int(seconds) // len(names), 1)
    options = [f"-max_total_time={share}", "-max_len=4096", "-timeout=25", "-print_final_stats=1"]
    engine = [sys.executable, "-m", "tests.fuzzing.engine"]
    failed = [
        name for name in names if subprocess.run([*engine, TARGETS[name], name, FOLDER, *options]).returncode
    ]
    sys.exit(f"{', '.join(failed)} failed; {FOLDER}/ holds the inputs" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
