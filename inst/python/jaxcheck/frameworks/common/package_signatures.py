"""Messages of installers, and of packages that do not fit each other."""

from __future__ import annotations

from jaxcheck.records.signatures import SEE_PIP, SEE_PYTHON, VERSION, Cause, signature

_CONFLICT = Cause("requirements-conflict", "No set of packages meets all that was asked for")
_NO_BUILD = Cause(
    "requirements-conflict", "There is no such package for this Python and system", SEE_PYTHON
)
_OLD_PYTHON = Cause("python-too-old", "This Python is too old for that release", SEE_PYTHON)
_WINDOWS = Cause("windows-no-cuda", "This is Windows itself, where {name} has no CUDA build")
_ROSETTA = Cause("macos-rosetta", "An Intel build of Python or R is running on Apple silicon")
_NO_AVX = Cause("cpu-no-avx", "This processor lacks the AVX instructions that {name} needs")
_SEE_PROCESSOR = 'python -c "import platform; print(platform.machine(), platform.processor())"'


def _unmet(title: str, *install: str) -> Cause:
    return Cause("dependency-unmet", title, install=install)


SIGNATURES = (
    signature("no-solution", r"No solution found when resolving|requirements are unsatisfiable|"
        r"ResolutionImpossible|have conflicting dependencies|Could not solve for environment specs|"
        r"UnsatisfiableError", _CONFLICT._replace(settle=SEE_PYTHON), vague=True),
    signature("nvidia-pin", r"(?:No solution found|conflict is caused by).{0,600}?"
        r"depends on nvidia-[a-z-]{3,30}(?:1\d)?(?:\{[^}]{0,120}\})?==",
        Cause("wheel-too-old", "One package, such as torch, pins an NVIDIA package that another "
              "needs newer", "uv pip tree --invert"), _CONFLICT._replace(settle=SEE_PYTHON)),
    signature("no-abi", r"no wheels with a matching Python (?:ABI|version|implementation) tag "
        r"\(e\.g\., `cp3(\d{1,2})",
        Cause("requirements-conflict", "A package has no build for Python 3.{0}")),
    signature("no-windows-wheels", r"(?:No matching distribution found for|satisfies the "
        r"requirement) (?:jax-cuda\d\d|nvidia-nccl|jaxlib==[\d.]{1,9}\+cuda)|"
        r"GPU usage not supported on Windows", _WINDOWS._replace(settle=SEE_PYTHON), _NO_BUILD),
    signature("no-distribution", r"No matching distribution found for|Could not find a version "
        r"that satisfies|is not a supported wheel on this platform|no wheels with a matching platf|"
        r"doesn't have a source distribution or wheel for", _NO_BUILD, _OLD_PYTHON, vague=True),
    signature("other-python", r"requires a different Python: |requires Python '>=", _OLD_PYTHON,
        vague=True),
    signature("pip-warns",
        rf"requires ([\w-]{{2,30}}?)[<>=!~(].{{0,160}}?but you have \1 {VERSION}",
        _unmet("{0} {1} does not fit a package that needs it")._replace(settle="pip check"),
        vague=True),
    signature("numpy-abi", r"compiled using NumPy 1\.x cannot be run in|_ARRAY_API not found|"
        r"was removed in the NumPy 2\.0 release|numpy\.dtype size changed.{0,80}?Expected 96",
        _unmet("A package that was built for NumPy 1 is running with NumPy 2", "numpy<2")),
    signature("new-numpy", r"module 'numpy' has no attribute '(?:object|bool|int|float|typeDict)'",
        _unmet("NumPy is too new for this old {name}", "numpy<1.24")),
    signature("old-numpy", r"module compiled against API version 0x|No module named 'numpy\._core|"
        r"module 'numpy' has no attribute '(?:dtypes|exceptions)'|"
        r"module 'numpy\.dtypes' has no attribute|numpy\.ndarray size changed",
        _unmet("NumPy is older than a package that needs it", "--upgrade", "numpy")),
    signature("numpy-import", r"numpy\.(?:_?core\.)?(?:multiarray|umath|_multiarray_umath) failed "
        r"to import|installation of Numpy >= 1\.6 not found|Numpy is not available|"
        r"Unable to convert function return value to a Python type",
        _unmet("NumPy is missing, or does not fit")._replace(settle="pip check"), vague=True),
    signature("new-scipy", r"module 'scipy\.linalg' has no attribute 'tri[lu]?'|"
        r"cannot import name 'tri[lu]?' from 'scipy\.linalg'",
        _unmet("SciPy 1.13 or later is too new for this old {name}", "scipy<1.13")),
    signature("new-ml-dtypes", r"module 'ml_dtypes' has no attribute 'float8_e4m3b11'",
        _unmet("ml_dtypes is too new for this old JAX", "ml_dtypes==0.2.0")),
    signature("old-ml-dtypes", r"module 'ml_dtypes' has no attribute '(?!float8_e4m3b11')|"
        r"JAX requires ml_dtypes version",
        _unmet("ml_dtypes is too old for this JAX, as an old TensorFlow pins it", "--upgrade",
               "ml_dtypes")),
    signature("new-protobuf", r"Descriptors cannot (?:not )?be created directly",
        _unmet("protobuf is too new for the package that uses it", "protobuf<3.21")),
    signature("older-protobuf", r"cannot import name '(?:builder|runtime_version)' from "
        r"'google\.protobuf|Detected (?:mismatched|incompatible) Protobuf|"
        r"in ValidateProtobufRuntimeVersion",
        _unmet("protobuf is too old for the package that uses it", "--upgrade", "protobuf")),
    signature("old-typing", r"cannot import name '\w{1,30}' from 'typing_extensions'",
        _unmet("typing_extensions is too old", "--upgrade", "typing_extensions")),
    signature("no-optree", r"To use Keras, you need to have `optree`",
        _unmet("Keras needs optree", "optree")),
    signature("moved-name", r"(?:module '|cannot import name '\w{1,50}' from '|No module named ')"
        r"(?:jax|keras|tensorflow|torch)(?:\.[\w.]{1,60}'|' has no attribute|' \()|"
        r"jit\(\) got an unexpected keyword argument",
        _unmet("One package expects another release of {name} or Keras than the one installed")
        ._replace(settle="pip check"), vague=True),
    signature("other-abi", r"undefined symbol: _ZNK?(?:3c10|2at|5torch|10tensorflow|4absl|3tsl)",
        _unmet("A compiled package was built for another release of PyTorch or TensorFlow")
        ._replace(settle="pip check"), vague=True),
    signature("no-ssl", r"the ssl module in Python is not available|"
        r"No module named '_(?:ssl|ctypes)'",
        Cause("python-broken", "This Python lacks a part of its own library, such as ssl",
              'python -c "import ssl, ctypes"')),
    signature("circular", r"partially initialized module '(jax|keras|tensorflow|torch)' has no",
        Cause("module-shadowed", "A file of yours has the name of a module that {0} imports",
              'python -c "import os; print(os.listdir())"'),
        Cause("package-damaged", "An earlier import of {0} failed: restart, to see why", SEE_PIP),
        vague=True),
    signature("own-file", r'File "(?![^"]{0,200}-packages)(?:[^"]{0,200}[/\\])?'
        r'(jax|keras|tensorflow|torch)\.py", line \d{1,5}, in <module>',
        Cause("module-shadowed", "Your file {0}.py is imported in place of {0}",
              'python -c "import importlib.util as u; print(u.find_spec(\'{0}\').origin)"')),
    signature("two-tensorflows", r"Found conflicting TensorFlow installations",
        Cause("tensorflow-builds-overlap", "Two TensorFlow packages share one folder")),
    signature("no-avx", r"built using AVX instructions|"
        r"compiled to use (?:AVX|SSE|FMA)\w{0,5} instructions, but these", _ROSETTA, _NO_AVX),
    signature("other-architecture", r"incompatible architecture \(have '?(?:x86_64|arm64)|"
        r"Your current architecture is \w{1,10}; however|mach-o, but wrong architecture", _ROSETTA),
    signature("illegal", r"[Ii]llegal (?:hardware )?instruction|caught illegal operation",
        _NO_AVX._replace(settle=_SEE_PROCESSOR), _ROSETTA._replace(settle=_SEE_PROCESSOR)),
    signature("old-symbols", r"[`'‘]((?:GLIBCXX|CXXABI|OPENSSL)_[\d.]{1,10})['’] not found",
        Cause("r-library-clash", "A library that R has already loaded lacks {0}"),
        Cause("system-library-too-old", "A library of the system is too old: it lacks {0}")),
    signature("old-glibc", r"version [`'‘](GLIBC_[\d.]{1,8})['’] not found",
        Cause("system-library-too-old", "This Linux is too old for the package: it lacks {0}")),
)  # fmt: skip
