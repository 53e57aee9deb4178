"""Causes in JAX's packages and settings."""

from jaxcheck.records.cause import Cause


class OfJax(Cause):
    backend = "jax"
