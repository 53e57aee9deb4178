"""Snapshot to Report: runs the records' tests, and reconciles what they yield."""
