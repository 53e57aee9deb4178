"""Pure functions from a Snapshot to findings: one file for each stage or topic."""
