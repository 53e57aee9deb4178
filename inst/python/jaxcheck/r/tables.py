"""What reticulate and keras3 do, by version."""

from __future__ import annotations

from collections.abc import Mapping

from jaxcheck.model.variables import FRACTION
from jaxcheck.model.versions import at_least, older

# The first reticulate that works with something. Source: reticulate's NEWS.md.
MANAGES_FROM = "1.41"
FIRST_FOR_PYTHON = (("3.13", "1.40"), ("3.12", "1.33"))
FIRST_FOR_NUMPY_2 = "1.38"
FIRST_FOR_UV = ("0.8.0", "1.44")
# For each TensorFlow, the first R package keras that works with it. Source: that package's NEWS.md.
FIRST_R_KERAS_FOR_TENSORFLOW = (("2.16", "2.16"), ("2.13", "2.13"))
CLEARS_UV_FROM, CHECKS_BEFORE_CLEARING_AFTER = "1.44", "1.46.0"
FOLLOWS_UV_FROM = "1.42"  # its default Python; before, that was 3.11
KERAS3_SELECTS_FROM = "1.3"  # as it loads. Before, it left the backend to Keras

# Beside Keras and a backend. Source: .onLoad() in keras3 1.5.1.
KERAS3_NEEDS = ("pydot", "scipy", "pandas", "pillow", "ipython")
_SET_BY_KERAS3 = {"jax": {FRACTION: "1.00"}}  # Source: use_backend() in its R/install.R


def keras3_is_known(keras3: str | None) -> bool:
    """Whether what it sets can be told from its version. A later one has to be asked."""
    return not older("1.5.1", keras3)


def keras3_sets_for_a_gpu(keras3: str | None, backend: str) -> Mapping[str, str]:
    is_greedy = at_least(keras3, "1.5.0") and older(keras3, "1.5.2")
    return _SET_BY_KERAS3.get(backend, {}) if is_greedy else {}
