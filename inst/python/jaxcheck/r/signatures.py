"""Messages of R, reticulate and keras3."""

from __future__ import annotations

from jaxcheck.records.signatures import SEE_R, Cause, seen_in_script, signature


def _version_of(package: str) -> str:
    return f"""Rscript -e "packageVersion('{package}')" """.strip()


_OLD_KERAS = Cause(
    "r-keras-outdated",
    "The old R package keras is driving Keras 3, which needs keras3",
    _version_of("keras"),
)
_NO_PYTHON = Cause("python-missing", "The Python that was asked for does not exist")

SIGNATURES = (
    signature("keras3", r"(keras3)"),
    signature("two-keras", r"Only input tensors may be passed as positional arguments",
        Cause("keras-and-keras3", "The old R package keras is loaded, beside or instead of keras3",
              _version_of("keras")), _OLD_KERAS),
    signature("old-r-keras", r"no applicable method for '\w{1,30}' applied to an object of class "
        r"\"c\('keras\.src\.(?:models|layers)", _OLD_KERAS),
    signature("no-libpython",
        r"Python shared library (?:'.{0,300}?' )?not found|libpython: \[NOT FOUND\]|"
        r"was not built with a shared library",
        Cause("libpython-missing", "This Python has no shared library, so R cannot load it")),
    signature("two-torches", r"libtorch\w{0,20}\.so: undefined symbol(?!: (?:nccl|nvshmem|cu))",
        Cause("r-library-clash", "R's torch and Python's torch are in the same session")),
    signature("no-environment", r"could not find a Python environment for /(?!usr/|bin/)",
        Cause("reticulate-too-old", "reticulate is too old for uv 0.8",
              _version_of("reticulate"))),
    signature("system-python", r"could not find a Python environment for /(?:usr|bin)/",
        Cause("python-choice-failed", "reticulate is using the system's Python, and will not "
              "install into that", SEE_R)),
    signature("old-reticulate", r"'reticulate' [\d.-]{1,12}.{0,40}?>= \d|"
        r"object '\w{1,30}' is not exported by 'namespace:reticulate'|"
        r"is not an exported object from 'namespace:reticulate'",
        Cause("reticulate-too-old", "reticulate is older than another R package needs")),
    signature("started", r"as another version of Python.{0,300}?has already been init|"
        r"failed to initialize requested version of Python|"
        r"cannot be changed after Python has been init|After Python has initialized, only",
        Cause("python-changed-too-late", "reticulate has already started another Python")),
    signature("no-such-python", r"Specified version of python '.{0,300}?' does not exist|"
        r"is not a Python virtualenv|Unable to locate conda environment|"
        r"RETICULATE_PYTHON_(?:ENV|FALLBACK) \(.{0,300}?\) does not exist", _NO_PYTHON),
    signature("python-crashed", r"Error \d{1,5} occurred running|"
        r"Fatal Python error: (?:init_fs_encoding|initfsencoding|Py_Initialize)|"
        r"No module named '?encodings",
        Cause("python-broken", "The Python that reticulate picked does not start", SEE_R),
        Cause("python-home-wrong", "PYTHONHOME points at another Python",
              seen_in_script("PYTHONHOME")), vague=True),
    signature("uv-offline", r"invalid peer certificate|dns error|cannot open URL 'https://astral|"
        r"Failed to (?:download|fetch):? `https",
        Cause("managed-env-not-built",
              "A download failed: see to the network, HTTPS_PROXY or SSL_CERT_FILE",
              SEE_R),
        vague=True),
    signature("uv-failed", r"Call `py_require\(\)` to remove or replace conflicting",
        Cause("requirements-conflict", "uv could not meet the session's requirements",
              'Rscript -e "jaxcheck::diagnose(install = TRUE)"'), vague=True),
    signature("conda-talks", r"lexical error: invalid char in json text.{0,200}?conda",
        Cause("python-choice-failed", "conda prints a warning that reticulate cannot read past",
              "conda info --json")),
    signature("no-conda", r"Unable to find conda binary|Suitable Python installation for creating",
        Cause("no-python", "reticulate finds no Python to make an environment from", SEE_R)),
    signature("no-imp", r"No module named 'imp'",
        Cause("reticulate-too-old", "reticulate is too old for Python 3.12")),
    signature("corrupt-frame", r"corrupt data frame: columns will be truncated",
        Cause("reticulate-too-old", "reticulate is too old for NumPy 2",
              _version_of("reticulate"))),
    signature("python-not-found", r"Installation of Python not found",
        Cause("managed-env-not-built", "reticulate could not build its Python environment", SEE_R),
        vague=True),
    signature("python-gone", r"Python specified in RETICULATE_PYTHON \(.{0,300}?\) does not exist",
        Cause("python-missing", "RETICULATE_PYTHON names a Python that does not exist")),
    signature("request-ignored",
        r"will be ignored because the environment variable RETICULATE_PYTHON|"
        r"will be ignored\. It is superseded by",
        Cause("python-request-ignored", "Another choice, such as RETICULATE_PYTHON, overrides your "
              "use_python()",
              severity="warning")),
)  # fmt: skip
