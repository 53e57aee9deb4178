"""Whether an error lies in the user's own code: by who raised it, during what, and about what.

When in doubt it blames nobody, since a fault of the set-up must never pass for one of the model.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from jaxcheck.model.snapshot import Blame, Failure
from jaxcheck.records.matching import LONGEST_QUOTE

_TRACEBACK = "Traceback (most recent call last)"
_CHAINED = re.compile(r"During handling of the above|was the direct cause of the following")
_FRAME = re.compile(r'\s*File "(.{1,400}?)", line \d{1,6}(?:, in (\S{1,99}))?')
_RAISED = re.compile(r"(?:^\W{0,4}|: +)((?:\w{1,40}\.){0,6}\w{0,60}[a-z](?:Error|Exception)):")
_R_ERROR = re.compile(r"\W{0,4}Error(?: in (.(?:::|[^\s(:]){0,80}).{0,400}? :|:)")
_OF_A_FRAMEWORK = re.compile(
    r"-packages[/\\]{1,2}(keras|keras_hub|jax|tensorflow|torch|numpy)[/\\]"
)
_IN_A_LAYER = re.compile(r"Exception encountered when calling|Error when computing loss")
# What Keras, JAX and R add after the message itself.
_TRAILER = re.compile(r"(Call a|A)rguments received|-{10}|──|Run `|See `|Calls: |Execution halted")
# Where a tensor or a function is says nothing of what went wrong.
_PLACE = re.compile(r"device:\w{1,7}:\d|cuda:\d|torch\.cuda\.\w{1,9}Tensor|\s\S{1,300}\.py:\d")
_OF_THE_SET_UP = re.compile(
    r"(?i)cuda|cudnn|cublas|nccl|nvidia|gpu|ptxas|libdevice|triton|\b(dnn|blas|xla|driver)\b"
    r"|memory\b|alloc|exhausted|unimplemented(?!.{0,300}\bcast\b)|opkernel|assign a device"
    r"|importerror|(not|to|be) import|no module|module '|install|upgrade|\bversions?\b|symbol\b"
    r"|\.(so|dll)\b|binary incompat|tf.keras\b|not permitted|denied|no space|urlopen|url fetch"
    r"|subprocess|jit comp"
    r"|(?-i:\b(INTERNAL|UNKNOWN|UNAVAILABLE|ABORTED|NOT_FOUND|FAILED_PRECONDITION):)"
)
_OF_PYTHON = re.compile(
    r"(?i)python|conda|virtualenv|\b(uv|pip|keras3?|reticulate|tensorflow|jax|torch)\b|namespace"
    r"|shared object|package|download"
)
_OF_TENSORS = re.compile(
    r"(?i)shape|dtype|\bn?dim(ension)?s?\b|\brank\b|tensor(?!flow)|\barray|\baxis|\bsizes?\b"
    r"|\b(layer|loss|label|target|sample|gradient)s?\b|out of (bounds|range)|scalar type|\bcast\b"
)
_OF_A_MODEL = re.compile(
    r"[/\\](trainers?|layers|losses|metrics|models)[/\\.]|rpytools|(in|out)put|broadc|indices"
)
# Exceptions whose very kind says that an argument was refused.
_REFUSALS = re.compile(
    r"ValueError|InvalidArgument|^jax\.errors\.(?!JaxRuntime)|OperatorNotAllowed"
)
# These say so only with other signs. Any other kind, such as OSError, may be the machine's.
_MAY_REFUSE = re.compile(
    r"\b(Type|Runtime|Index|Key|Name|Assertion|(Not|Un)[Ii]mplemented|Overflow)Error"
)
# Between two libraries, these mean that their releases do not fit.
_OF_AN_INTERFACE = re.compile(r"has no attribute|unexpected keyword|\(\) (takes|missing|got mult)")
_MOST_LINES = 4


def with_blame(failure: Failure, lines: Sequence[str], at: int, is_whole: bool) -> Failure:
    """`is_whole`: the lines are one error with all of its traceback, so none was cut away."""
    if not failure.fatal:
        return failure
    begun = [i for i in range(max(at - 500, 0), at + 1) if _TRACEBACK in lines[i]]
    start = begun[-1] if begun else at
    raised = next((i for i in range(start, at + 1) if _is_raised(lines[i])), None)
    if raised is None:
        return failure if begun or failure.installing else _of_r(failure, lines, at, is_whole)
    first = start
    while begun[1:] and _CHAINED.search(lines[first - 1]):
        begun.pop()
        first = begun[-1]
    message = _message(lines, raised)
    # R repeats the error after its traceback. Another one there has a traceback that is not shown.
    if _message(lines, at)[0].partition(": ")[2][:30] not in " ".join(message):
        return with_blame(failure, lines[at:], 0, False)
    causes = (
        line for i in range(first, start) if _is_raised(lines[i]) for line in lines[i : i + 2]
    )
    inner = [i for i, line in enumerate(message) if "Exception encountered" in line]
    shown = [line[:LONGEST_QUOTE] for line in message[max(inner, default=0) :][:_MOST_LINES]]
    # Keras keeps only the arguments of what it wraps, and NumPy's MemoryError has no words there.
    is_mute = inner and shown[1:] and not re.search("[a-z]{2}", " ".join(shown[1:]))
    is_open = is_mute or _is_of_the_set_up(" ".join((*causes, *message)))
    end = at if "in user code:" in message[0] else raised  # there TensorFlow lists deeper frames
    blame = None if is_open else _of_python(lines[start:end], message, is_whole)
    return failure._replace(blame=blame, explanation=tuple(shown))


def _is_raised(line: str) -> bool:
    return bool(_RAISED.search(line)) and not line.startswith("    ")  # not a line of code


def _is_of_the_set_up(words: str) -> bool:
    return bool(_OF_THE_SET_UP.search(_PLACE.sub("", words)))


def _message(lines: Sequence[str], raised: int) -> list[str]:
    """From the exception's name on, less the frames that TensorFlow puts inside it."""
    name = _RAISED.search(lines[raised])
    message = [lines[raised][name.start(1) if name else 0 :].strip()]
    for before, line in zip(lines[raised:], lines[raised + 1 : raised + 200]):
        if _TRAILER.match(line.strip()) or _R_ERROR.match(line) or re.match(r"[\w.]+Error:", line):
            break
        is_code = _FRAME.match(before) and line.startswith("    ")
        if not (is_code or _FRAME.match(line) or re.match(r"Detected at node|\s*\[\[", line)):
            message.append(line.strip())
    return message


def _of_python(traceback: Sequence[str], message: Sequence[str], is_whole: bool) -> Blame | None:
    frames = [match for match in map(_FRAME.match, traceback) if match]
    kind, _, words = " ".join(message).partition(":")
    if any("importlib" in f[1] or (f[2] == "<module>" and "-packages" in f[1]) for f in frames):
        return None  # a package was being loaded
    in_layer, of_tensors = _IN_A_LAYER.search(words), _OF_TENSORS.search(words)
    if frames and not (in_layer or any(_OF_A_FRAMEWORK.search(frame[1]) for frame in frames)):
        return None
    innermost = frames[-1][1] if frames else ""
    # Keras passes every error on from this file, with its own frames taken out.
    in_library = "-packages" in innermost and not innermost.endswith("traceback_utils.py")
    by_caller = not in_library and (bool(frames) or is_whole)
    if _OF_AN_INTERFACE.search(words):
        return ("model" if in_layer else "call") if by_caller else None
    if not frames:
        return "model" if in_layer or (of_tensors and _REFUSALS.search(kind)) else None
    if kind == "FileNotFoundError":
        return None if "-packages" in words else "call"
    last_frame = traceback[max(i for i, line in enumerate(traceback) if _FRAME.match(line)) :]
    by_keras = re.search(r"keras[/\\].*\n\s*raise [A-Z]", "\n".join(last_frame[:2]))
    has_signs = (
        of_tensors or by_keras or (in_layer and by_caller) or "rpytools" in innermost
    )  # R code
    if not (_REFUSALS.search(kind) or (_MAY_REFUSE.search(kind) and has_signs)):
        return None
    return "model" if in_layer or of_tensors or _OF_A_MODEL.search(innermost + words) else "call"


def _of_r(failure: Failure, lines: Sequence[str], at: int, is_whole: bool) -> Failure:
    """A pasted text does not show whose function failed, so none of it may tell of Python."""
    error = _R_ERROR.match(lines[at])
    if error is None or not (is_whole or error[1]):
        return failure
    after = (line for line in lines[at + 1 :] if not _TRAILER.match(line))
    words = " ".join((lines[at][error.end() :], *after) if is_whole else lines)
    if _is_of_the_set_up(words) or _OF_PYTHON.search(words) or re.search(r"\b(py|use)_", words):
        return failure
    is_of_python = "Error in (structure(function" in lines[at]  # as reticulate wraps a function
    return failure._replace(blame="call" if is_of_python else "r", caller=error[1])
