"""Experiments on copies of the Subject, and the edits that make a fix last."""
