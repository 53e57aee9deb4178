"""Its copy of XLA is too large to search, so only the long-standing flags are known."""

import re
from collections.abc import Mapping

from jaxcheck.frameworks.jax.accepted import xla_flags
from jaxcheck.model.kinds import Takes
from jaxcheck.model.snapshot import Accepted, Snapshot

from .tables import HARMLESS_XLA_FLAGS


def collect_accepted(snapshot: Snapshot, env: Mapping[str, str], cwd: str) -> list[Accepted]:
    known = re.fullmatch(HARMLESS_XLA_FLAGS, env.get("TF_XLA_FLAGS", "")[:1000])
    own = [] if known else [Accepted("TF_XLA_FLAGS", Takes.UNKNOWN)]
    return [*xla_flags(env.get("XLA_FLAGS"), "", cwd), *own] if snapshot.compiler else []
