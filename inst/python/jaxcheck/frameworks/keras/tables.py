"""What Keras takes, by version."""

from __future__ import annotations

from jaxcheck.model.versions import at_least, older

# Source: keras/src/backend/__init__.py, 3.0 to 3.16. Each backend with the module that it imports.
KERAS_BACKENDS = {
    "jax": "jax", "tensorflow": "tensorflow", "torch": "torch", "numpy": "jax",
    "openvino": "openvino", "mlx": "mlx", "paddle": "paddle",
}  # fmt: skip


def keras_cannot_fit(keras: str | None, jax: str | None) -> bool:
    """Keras 3.9.2 and older call jax.spmd_mode, which JAX 0.6.1 removed. Source: running both."""
    return at_least(keras, "3") and older(keras, "3.10") and at_least(jax, "0.6.1")


# Source: importing keras-hub 0.26.0 and 0.32.0 with Keras 3.15 and 3.16.0. Other releases are left
# to the rehearsal.
HUBS_THAT_NEED_MASKS, KERAS_WITHOUT_MASKS = ("0.26", "0.32.0"), "3.16.0"

# With NumPy 1 it trains, and then cannot read or save the weights. Source: running 3.15.1, 3.16.0.
KERAS_NEEDS_NUMPY_2_FROM = "3.16"

JAX_WITHOUT_SCIPY_FROM = "0.12.2"  # Source: its metadata, and importing Keras 3.16.0 beside it
