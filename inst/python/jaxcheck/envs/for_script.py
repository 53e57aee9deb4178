"""What a new environment needs for the user's script."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder

from jaxcheck.model.backends import backend_in
from jaxcheck.model.errors import UsageError
from jaxcheck.model.locking import following
from jaxcheck.model.requirements import canonical, parse
from jaxcheck.model.script import Act, Line, Script
from jaxcheck.model.subject import Subject
from jaxcheck.records.wording import listed
from jaxcheck.scripts.distributions import asked_for, distribution_of

from .dialogue import Dialogue


def _is_standard(module: str) -> bool:
    folders = [folder for folder in sys.path if folder and not folder.endswith("-packages")]
    return module in sys.builtin_module_names or bool(PathFinder.find_spec(module, folders))


def needs_of(script: Script, backends: Sequence[str], dialogue: Dialogue) -> list[str]:
    """Beside the backends, whose builds are jaxcheck's to choose."""
    if errors := script.doing(Act.ERROR):
        raise UsageError(f"the script does not parse, at {errors[0].place}: {errors[0].value}")
    modules = dict.fromkeys(n.module for n in script.doing(Act.IMPORT) if not n.optional)
    asked = asked_for(script)
    names = {need.name for need in map(parse, asked) if need}
    imported = [
        name for name in map(distribution_of, modules) if name and name.lower() not in names
    ]
    unknown = (m for m in modules if not (distribution_of(m) or _is_standard(m)))
    if unknown_names := listed((m for m in unknown if canonical(m) not in names | {"jaxcheck"}), 9):
        how = dialogue.option("with", "PACKAGE")
        dialogue.say(f"jaxcheck does not know which package has {unknown_names}. Add it: {how}")
    # Keras reads data with TensorFlow on any backend, and gets the small build for that.
    uses_keras = "keras" in modules or script.loads("keras3")
    had = {*backends, *(["tensorflow"] if uses_keras else [])}
    return [line for line in (*asked, *imported) if backend_in(line) not in had and line != "keras"]


def for_a_new_environment(subject: Subject) -> Subject:
    """The check keeps the imports that it was built for. Other faults are the script's own."""

    def is_kept(line: Line) -> bool:
        is_known = line.act == Act.IMPORT and distribution_of(line.module)
        return bool(is_known and line.code and not line.unknown)

    script = subject.script or Script("")
    imports = (line for line in script.lines if is_kept(line))
    plain = tuple(line._replace(code=f"import {line.module}") for line in imports)
    session = subject.session and subject.session._replace(own_opening=False, opening=())
    return following(subject._replace(session=session), Script(script.path, lines=plain))
