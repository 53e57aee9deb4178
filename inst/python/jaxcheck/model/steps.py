"""The rehearsal's steps, and the groups of them in which a cause can show."""

from __future__ import annotations

from .kinds import Kind


class Step(Kind):
    LAUNCH = "launch"
    OPENING = "opening"
    PYTHON = "python"
    SETUP = "setup"
    IMPORT = "import"
    BACKEND = "backend"
    TRANSFER = "transfer"
    MATMUL = "matmul"
    CONVOLUTION = "convolution"
    SOLVE = "solve"
    KERAS = "keras"
    DATA = "tf.data"
    HUB = "keras-hub"
    NEVER_REHEARSED = "never rehearsed"  # so no rehearsal's success refutes a cause that shows here


OPERATIONS = (Step.TRANSFER, Step.MATMUL, Step.CONVOLUTION, Step.SOLVE)
FIRST_WORK = (Step.BACKEND, Step.TRANSFER, Step.MATMUL)
RUNNING = (Step.BACKEND, *OPERATIONS)
LOADING_OR_RUNNING = (Step.SETUP, Step.IMPORT, *RUNNING)
ON_DEVICE = (*OPERATIONS, Step.KERAS)
FROM_BACKEND = (*RUNNING, Step.KERAS)
FROM_IMPORT = (*LOADING_OR_RUNNING, Step.KERAS)
COMPANIONS = (Step.DATA, Step.HUB)
COMPANION_MODULES = {"tensorflow", "keras_hub"}
WITH_KERAS = (Step.KERAS, *COMPANIONS)
