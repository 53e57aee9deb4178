"""Starts the command."""

import gc
import sys


def run() -> int:
    # What is loaded lasts until the end, so looking for garbage in it is a tenth of a quick run.
    gc.set_threshold(200_000)
    from .cli import main

    status = main()
    gc.freeze()  # or Python would look once more as it exits
    return status


if __name__ == "__main__":
    sys.exit(run())
