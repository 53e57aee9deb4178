"""Plain data: the Subject, the Snapshot, the Report and its fixes.

These are named tuples: as dataclasses they took a sixth of a quick diagnosis to define.
"""

__version__ = "0.2.0"
