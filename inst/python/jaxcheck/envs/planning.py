"""From recipes to plans: exact versions for one Python, found without downloading the packages."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxcheck.fixes.installers import Command
from jaxcheck.frameworks.tensorflow.tables import LAST_FOR_NUMPY_1
from jaxcheck.model.errors import InstallError
from jaxcheck.model.snapshot import LOCK_FILE, Conflict
from jaxcheck.model.versions import shorten
from jaxcheck.r.conflicts import in_a_sentence
from jaxcheck.records.installer_failures import CONFLICT, DISK, NETWORK, Failure

from .conflicts import smallest_conflict
from .pythons import Base
from .recipes import NEED_TENSORFLOW, NUMPY_1, Recipe
from .tested import CEILINGS, tested_on, tested_version
from .tools import Pip, Resolution, Uv, pins_in, python_in


class Plan(NamedTuple):
    recipe: Recipe
    base: Base
    pins: dict[str, str]
    sizes: dict[str, int]

    def version(self, name: str) -> str:
        return self.pins.get(name, "").partition("==")[2]

    @property
    def bytes(self) -> int:
        return sum(self.sizes.get(name, 0) for name in self.pins)

    @property
    def lock_lines(self) -> list[str]:
        """PyPI has no version with a +, so only those need the recipe's other index."""
        from_elsewhere = any("+" in self.version(name) for name in self.pins)
        indexes = [line for line in self.recipe.requirements if line.startswith("-")]
        return [*(indexes if from_elsewhere else []), *sorted(self.pins.values())]


class Planner:
    def __init__(self, tool: Uv | Pip, recipes: Sequence[Recipe], bases: Sequence[Base]) -> None:
        self.tool = tool
        self.candidates = [(recipe, base) for base in bases for recipe in recipes]
        self.given_up: set[Base] = set()
        self.tested_only = False
        self._failures: list[tuple[Recipe, Base, Failure]] = []

    def plans(self) -> Iterator[Plan]:
        """Those that resolve, and differ from the earlier ones."""
        seen = []
        for recipe, base in self.candidates:
            if base in self.given_up or (self.tested_only and not recipe.as_tested):
                continue
            answer = self._resolve(recipe, base)
            if isinstance(answer, Resolution):
                _refuse_two_cudas(recipe, answer)
                if (base, answer.pins) not in seen:
                    seen.append((base, answer.pins))
                    yield Plan(recipe, base, *answer)
                continue
            self._failures.append((recipe, base, answer))
            if answer.kind == DISK or (answer.kind == NETWORK and not recipe.has_own_index):
                raise InstallError(*answer.explained())

    def _resolve(self, recipe: Recipe, base: Base) -> Resolution | Failure:
        if recipe.from_pin:
            return Resolution(pins_in("\n".join(recipe.requirements)), {})
        if not recipe.as_tested:
            return self._with_one_tensorflow(recipe, base)
        ceilings = f"--constraint={CEILINGS.as_uri()}"  # uv splits a plain path at its spaces
        dated = self._with_one_tensorflow(recipe, base, ceilings, date_for(self.tool))
        if isinstance(dated, Failure):  # many mirrors do not say when a file was uploaded
            return self._with_one_tensorflow(recipe, base, ceilings)
        return dated

    def _with_one_tensorflow(
        self, recipe: Recipe, base: Base, *options: str
    ) -> Resolution | Failure:
        """Packages that ask for `tensorflow` would write it over tensorflow-cpu, which serves."""
        answer = self.tool.resolve(base, recipe.requirements, *options)
        if isinstance(answer, Failure) or not {"tensorflow", "tensorflow-cpu"} <= set(answer.pins):
            return answer
        series = shorten(answer.pins["tensorflow"].partition("==")[2])
        answer = self.tool.resolve(
            base, (*recipe.requirements, f"tensorflow-cpu=={series}.*"), *options
        )
        if isinstance(answer, Resolution):
            answer.pins.pop("tensorflow", None)
        return answer

    def why_none(self) -> list[str]:
        plain_first = sorted(self._failures, key=lambda entry: entry[0].has_own_index)
        conflicts = (entry for entry in plain_first if entry[2].kind == CONFLICT)
        recipe, base, failure = next(conflicts, plain_first[0])
        if failure.kind != CONFLICT:
            return failure.explained()
        culprits = smallest_conflict(
            recipe.requirements, lambda some: isinstance(self.tool.resolve(base, some), Resolution)
        )
        return [in_a_sentence(Conflict(culprits, base.version))]


def _refuse_two_cudas(recipe: Recipe, answer: Resolution) -> None:
    """pip passes over an index of CPU builds that it cannot reach, and takes PyPI's."""
    twins = [name for name in answer.pins if name.startswith("nvidia-cudnn-cu")]
    if twins[1:] and recipe.major and recipe.without_cuda and recipe.has_own_index:
        raise InstallError(
            f"This would install {' and '.join(twins)}, which overwrite each other. Check that "
            "PyTorch's own index can be reached, or leave PyTorch out."
        )


def date_for(tool: Uv | Pip) -> str:
    return f"{tool.date_option}={tested_on()}T00:00:00Z"


def commands_for(tool: Uv | Pip, recipe: Recipe, base: Base, folder: str) -> list[Command]:
    """What builds much the same environment, for someone who types it."""
    python, wanted, mending = python_in(folder), recipe.requirements, []
    if recipe.from_pin:
        wanted = ("--no-deps", *wanted)
    elif "tensorflow-cpu" in recipe.names and set(NEED_TENSORFLOW) & set(recipe.names):
        newest = LAST_FOR_NUMPY_1 if NUMPY_1 in wanted else tested_version("tensorflow")
        series = f"=={shorten(newest)}.*"
        wanted = (
            *(line for line in wanted if not line.startswith("tensorflow-cpu")),
            f"tensorflow{series}",
        )
        mending = [
            tool.pip(python, "uninstall", "tensorflow"),
            tool.pip(python, "install", "--no-deps", f"tensorflow-cpu{series}"),
        ]
    return [tool.create(base, folder), tool.pip(python, "install", *wanted), *mending]


def lock_in(folder: str) -> str:
    return os.path.join(folder, LOCK_FILE)


def commands_from_lock(tool: Uv | Pip, base: Base, folder: str, lock: str) -> list[Command]:
    install = tool.pip(python_in(folder), "install", "--no-deps", "-r", lock)
    return [tool.create(base, folder), install]
