"""That something failed, where and in which library, even if no record knows the message."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from jaxcheck.model.kinds import Stage
from jaxcheck.model.snapshot import Failure
from jaxcheck.records.matching import LONGEST_QUOTE, find_messages
from jaxcheck.records.messages import Mention

from .blame import with_blame

_STATUS = (
    r"\b(CU(DNN|BLAS|SOLVER|SPARSE)_STATUS_(?!SUCCESS)\w|CUDA_ERROR_(?!OUT_OF_MEMORY)\w"
    r"|cudaError[A-Z]|CUFFT_\w{1,20}_(ERROR|FAILED)|NCCL (error|failure))"
)
# The best to quote first.
_FATAL = (
    r"^(?:E {2,}|\W{0,4}|Error: |[\w-]{1,30}: )[\w.]{0,80}[a-zA-Z](Error|Exception)(:|$)",
    _STATUS,
    r"^\W{0,4}(Error( in .{0,300})?( ?:|$)|Error in |(ERROR|FATAL|error|fatal):|docker: Error)"
    r"|^\s*× |^BUILD FAILED|^\w{1,30}NotFound:|^(critical|error) +libmamba"
    # R in other languages
    r"|^\W{0,4}(Erreur|Fehler|Errore|Erro|Ошибка|Błąd|Fout|错误|エラー)"
    r"( (dans|in|em|в|w) |\s?[:：])"
    r"|^\W{0,4}Error en ",
    r"Segmentation fault|core dumped|Fatal Python error|\*\*\* caught |^Killed$|Check failed"
    r"|^F\d{4} |(: |^)F \S{1,200}:\d{1,5}\]|[Ss]ession (was )?[Aa]borted|Illegal instruction"
    r"|[Kk]ernel (crashed|died|appears to have died)|Abort trap|LLVM (ERROR|Fatal)|\S: error: "
    r"|encountered a fatal error|undefined symbol: |Bus error|: Error #\d|libc\+\+abi: terminat"
    r"|\w(Error|Exception): | (Error|ERROR): |non-zero exit status|Execution halted"
    r"|failed to start, restart|\] Error \d|: fatal error: |Installation failed",
    r"Traceback \(most recent call last\)|CUDA backend failed to initialize",
)
_LOGGED = re.compile(r"(?:^E\d{4} .{0,60}|(?:: |^)E )\S{1,200}:\d{1,5}\]")
_COMPLAINT = re.compile(
    r"FAILED|\b(Error|ERROR)\b(?! ?[=:]? ?[\d.])|SSLError"
    r"|(?i:\b(fail(ed|s|ure)|crash(ed|es)|abort(ed|s)|denied|cannot|can't|could not|unable to"
    r"|an error|(this|following|same) error|not found|(is|are) not available)\b)"
)
_PIP_GOES_ON = "ERROR: pip's dependency resolver does not"
_MOST_LOGGED = 20
_LIBRARIES = ("cuDNN", "cuBLAS", "cuSOLVER", "cuSPARSE", "cuFFT", "NCCL", "ptxas", "CUDA", "XLA")
_AS_A_WORD = r"(?<![a-z])(?:lib)?(?i:{})(?:rt)?(?![a-z])"  # XlaRuntimeError, but not xlab
_FRAME = re.compile(r"-packages[/\\]{1,2}(\w{1,40})(?:[/\\]|\.py)")
_IN_R = re.compile(
    r"(?:load failed for|installation of package|compilation failed for package) \W([\w.]{1,40})\W"
    r"|^\W{0,4}Error in ([\w.:]{1,60})\("
)
_INSTALLING = re.compile(
    r"(?i)\b(?:install(?:ing|ation of)\b|creating (?:conda|virtual)|matching distribution|failed to"
    r" (?:install|build|download)|build failed|non-zero exit|py_require|uv_get|conda\w{0,30}error"
    r"|ResolvePackage|subprocess-exited)|\b(?:py|conda|virtualenv)_install"
)
_STAGES = (
    (Stage.MEMORY, r"(?i)out.of.memory|RESOURCE_EXHAUSTED|alloc|^Killed"),
    (
        Stage.PACKAGES,
        r"ImportError|ModuleNotFound|has no attribute|cannot import|pip |load failed"
        r"|undefined symbol",
    ),
    (Stage.BACKEND, r"(?i)initiali[sz]e backend|backend failed|cuInit|_lazy_init"),
    (
        Stage.SESSION,
        r"initialize_python|py_initialize|use_(python|virtualenv|condaenv)|py_config|python_config",
    ),
    (Stage.KERAS, r"(?i)keras"),
)


def read_failure(lines: Sequence[str], table: Iterable[Mention], is_whole: bool) -> Failure | None:
    at = fatal = _last_fatal(lines)
    if at is None:
        at = _first_unknown(lines, _LOGGED, table)
    if at is None:
        return None
    line = _quoted(lines, at)
    frames = [name for near in lines[max(at - 200, 0) : at] for name in _FRAME.findall(near)]
    frames = list(dict.fromkeys(reversed(frames)))
    named = [name for name in _LIBRARIES if re.search(_AS_A_WORD.format(name), line)]
    in_r = [f"{m[1] or m[2]}{'()' if m[2] else ''}" for m in [_IN_R.search(line)] if m]
    importing = any("in <module>" in earlier for earlier in lines[max(at - 2, 0) : at]) and frames
    installing = bool(_INSTALLING.search(line)) and "TensorFlow not found" not in line
    stages = (stage for stage, sign in _STAGES if re.search(sign, line))
    stage = next(stages, Stage.PACKAGES if importing or installing else Stage.COMPUTE)
    library = next(iter((*named, *frames, *in_r)), None)
    failure = Failure(line, stage, library, fatal is not None, installing, tuple(frames[:5]))
    return with_blame(failure, lines, at, is_whole)


def read_complaint(lines: Sequence[str], table: Iterable[Mention]) -> str | None:
    """A line that tells of trouble in any words at all."""
    at = _first_unknown(lines, _COMPLAINT, table)
    return None if at is None else _quoted(lines, at)


def _quoted(lines: Sequence[str], at: int) -> str:
    """R puts its message on the line after the call."""
    quoted = lines[at : at + 1 + bool(re.fullmatch(r"\W*Error.*:\s*", lines[at]))]
    return " ".join(" ".join(quoted).split())[:LONGEST_QUOTE]


def _first_unknown(
    lines: Sequence[str], sign: re.Pattern[str], table: Iterable[Mention]
) -> int | None:
    """Frameworks log much that is harmless as an error, and the table knows those lines."""
    found = [index for index, line in enumerate(lines) if sign.search(line)][-_MOST_LOGGED:]
    return next((i for i in found if not find_messages(lines[max(i - 1, 0) : i + 5], table)), None)


def _last_fatal(lines: Sequence[str]) -> int | None:
    for pattern in map(re.compile, _FATAL):
        for index in reversed(range(len(lines))):
            if pattern.search(lines[index]) and _PIP_GOES_ON not in lines[index]:
                return index
    return None
