"""Usage: take_turns.py RUNS COMMANDS. Prints each command's median time, in seconds.

The commands take turns, so that a busy spell on the machine slows them all alike.
"""

from __future__ import annotations

import ast
import statistics
import subprocess
import sys
import time


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}")
    return time.perf_counter() - start


if __name__ == "__main__":
    runs, commands = int(sys.argv[1]), ast.literal_eval(sys.argv[2])
    _warm_up, *rounds = ([seconds(command) for command in commands] for _ in range(runs + 1))
    print(*map(statistics.median, zip(*rounds)))
