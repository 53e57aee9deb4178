"""That something failed, where and in which library, even if no signature knows the message."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from jaxcheck.model.kinds import Stage
from jaxcheck.model.snapshot import Failure
from jaxcheck.records.matching import LONGEST_QUOTE, find_messages
from jaxcheck.records.messages import Mention

_STATUS = (
    r"\b(CU(DNN|BLAS|SOLVER|SPARSE)_STATUS_(?!SUCCESS)\w|CUDA_ERROR_(?!OUT_OF_MEMORY)\w"
    r"|cudaError[A-Z]|CUFFT_\w{1,20}_(ERROR|FAILED)|NCCL (error|failure))"
)
# The best to quote first.
_FATAL = (
    r"^(?:E {2,}|\W{0,4}|Error: |[\w-]{1,30}: )[\w.]{0,80}[a-zA-Z](Error|Exception)(:|$)",
    _STATUS,
    r"^\W{0,4}(Error( in .{0,300})?(:|$)|Error in |(ERROR|FATAL|error|fatal):|docker: Error)"
    # R in other languages
    r"|^\W{0,4}(Erreur|Fehler|Errore|Erro|Ошибка|Błąd|Fout|错误|エラー)"
    r"( (dans|in|em|в|w) |\s?[:：])"
    r"|^\W{0,4}Error en ",
    r"Segmentation fault|core dumped|Fatal Python error|\*\*\* caught |^Killed$|Check failed"
    r"|^F\d{4} |(: |^)F \S{1,200}:\d{1,5}\]|[Ss]ession (was )?[Aa]borted|Illegal instruction"
    r"|[Kk]ernel (crashed|died|appears to have died)|Abort trap|LLVM (ERROR|Fatal)|\S: error: "
    r"|encountered a fatal error|undefined symbol: |Bus error",
    r"Traceback \(most recent call last\)|CUDA backend failed to initialize",
)
_LOGGED = re.compile(r"(?:^E\d{4} .{0,60}|(?:: |^)E )\S{1,200}:\d{1,5}\]")
_MOST_LOGGED = 20
_LIBRARIES = ("cuDNN", "cuBLAS", "cuSOLVER", "cuSPARSE", "cuFFT", "NCCL", "ptxas", "CUDA", "XLA")
_AS_A_WORD = r"(?<![a-z])(?:lib)?(?i:{})(?:rt)?(?![a-z])"  # XlaRuntimeError, but not xlab
_FRAME = re.compile(r"-packages[/\\](\w{1,40})[/\\]")
_Stage = (
    (Stage.MEMORY, r"(?i)out.of.memory|RESOURCE_EXHAUSTED|alloc|^Killed"),
    (
        Stage.PACKAGES,
        r"ImportError|ModuleNotFound|has no attribute|cannot import|pip |load failed"
        r"|undefined symbol",
    ),
    (Stage.BACKEND, r"(?i)initiali[sz]e backend|backend failed|cuInit|_lazy_init"),
    (
        Stage.SESSION,
        r"initialize_python|use_(python|virtualenv|condaenv)|py_(config|install|require)",
    ),
    (Stage.KERAS, r"(?i)keras"),
)


def read_failure(lines: Sequence[str], table: Iterable[Mention]) -> Failure | None:
    at = fatal = _last_fatal(lines)
    if at is None:
        logged = [index for index, line in enumerate(lines) if _LOGGED.search(line)]
        # Frameworks log much that is harmless as an error, and the table knows those lines.
        unknown = (i for i in logged[-_MOST_LOGGED:] if not find_messages(lines[i : i + 5], table))
        at = next(unknown, None)
    if at is None:
        return None
    # R puts its message on the line after the call.
    quoted = lines[at : at + 1 + bool(re.fullmatch(r"\W*Error.*:\s*", lines[at]))]
    line = " ".join(" ".join(quoted).split())[:LONGEST_QUOTE]
    frames = [
        match for earlier in lines[max(at - 200, 0) : at] for match in _FRAME.findall(earlier)
    ]
    named = (name for name in _LIBRARIES if re.search(_AS_A_WORD.format(name), line))
    importing = any("in <module>" in earlier for earlier in lines[max(at - 2, 0) : at]) and frames
    stages = (stage for stage, sign in _Stage if re.search(sign, line))
    stage = next(stages, Stage.PACKAGES if importing else Stage.COMPUTE)
    return Failure(line, stage, next(named, frames[-1] if frames else None), fatal is not None)


def _last_fatal(lines: Sequence[str]) -> int | None:
    for pattern in map(re.compile, _FATAL):
        for index in reversed(range(len(lines))):
            if pattern.search(lines[index]):
                return index
    return None
