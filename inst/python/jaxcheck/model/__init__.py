"""Plain data: the Subject, the Snapshot, the Report and its fixes."""

__version__ = "0.2.0"
