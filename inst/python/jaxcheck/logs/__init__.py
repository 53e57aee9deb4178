"""Pasted text to Snapshot."""
