"""What the user asked for."""

from __future__ import annotations

from typing import NamedTuple, Optional


class Options(NamedTuple):
    quick: bool = False
    expect: str = "auto"
    target_gpu: Optional[str] = None  # one or more, with commas between
    target_driver: Optional[str] = None
    timeout: Optional[float] = None
    all_gpus: bool = False
    keras: bool = True
    trials: bool = True
    backend: str = "auto"  # or all, or one's name
    ignore: tuple[str, ...] = ()  # findings' ids, as an argument
    project_ignores: dict[str, str] = {}  # those of the project's file, each with its path:line

    @property
    def ignored(self) -> dict[str, str]:
        """Who ignores each id."""
        return {**self.project_ignores, **dict.fromkeys(self.ignore, "the argument")}

    @property
    def has_target(self) -> bool:
        return bool(self.target_gpu or self.target_driver)

    def deadline(self, usual_seconds: float) -> float:
        return self.timeout or usual_seconds
