"""The one command that shows whether a guess is right, for each kind of user."""

from __future__ import annotations

from typing import NamedTuple

from jaxcheck.model.fix import Fix, When
from jaxcheck.model.quoting import r_vector

from .facts import Facts
from .remedies import shell_fix


class Check(NamedTuple):
    command: str  # {0} is the first value in the message
    windows: str | None = None
    r: str | None = None  # R's Python is seldom the shell's
    in_script: bool = False  # the command is Python
    reading: str = ""  # how to read what it prints

    def fix(self, case: Facts, value: str) -> Fix:
        summary = f"First see whether this is the cause. {self.reading}".strip()
        if self.r and case.from_r:
            return Fix(summary, when=When.CHECK, command=self.r, language="r")
        if self.in_script:
            return Fix(summary, when=When.CHECK, command=self.command, language="python")
        command = self.windows if self.windows and case.on_windows else self.command
        return shell_fix(summary, command.replace("{0}", value))._replace(when=When.CHECK)


def see_variables(*names: str) -> Check:
    """The shell cannot see one that an import sets."""
    shown = ", ".join(f'os.getenv("{name}")' for name in names)
    return Check(f"import os; print({shown})", None, f"Sys.getenv({r_vector(names)}, NA)", True)


def see_r_package(name: str) -> Check:
    return Check(f'''Rscript -e "packageVersion('{name}')"''')


_IN_R = "jaxcheck::diagnose()"
SEE_DIAGNOSIS = Check("jaxcheck", r=_IN_R)
SEE_SESSION = Check(f'Rscript -e "{_IN_R}"', r=_IN_R)
SEE_PACKAGES = Check("pip list | grep -i -E 'jax|tensorflow|torch|nvidia'", "pip list", _IN_R)
SEE_UNMET = Check("pip check", r=_IN_R)
SEE_PYTHON = Check('python -c "import sys, platform; print(sys.version, platform.platform())"')
SEE_PATH = Check('echo "$LD_LIBRARY_PATH"', "$env:PATH")
SEE_SMI = Check("nvidia-smi")
SEE_GPU = Check("nvidia-smi --query-gpu=name,compute_cap --format=csv")
SEE_KERNEL_LOG = Check("sudo dmesg | grep NVRM", "pnputil /enum-devices /class Display")
