"""Tiny wheels, in a folder that uv and pip take for an index."""

import zipfile


def add_wheel(folder, name, version, code="", requires=(), ballast=0, more=()):
    module, info = name.replace("-", "_"), f"{name.replace('-', '_')}-{version}.dist-info"
    headers = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        **dict(more),
        f"{module}/__init__.py": code,
        f"{module}/ballast": "x" * ballast,
        f"{info}/METADATA": "\n".join((*headers, *(f"Requires-Dist: {r}" for r in requires), "")),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{module}-{version}-py3-none-any.whl", "w", 8) as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def add_jax(folder, version, code="", **keywords):
    add_wheel(folder, "jaxlib", version)
    add_wheel(folder, "jax", version, code, [f"jaxlib=={version}"], **keywords)


def as_only_index(folder):
    """Variables with which neither installer needs the network."""
    add_wheel(folder, "pip", "0.1")  # uv puts one into each environment
    config = folder / "uv.toml"
    config.write_text(f'no-index = true\nfind-links = ["{folder}"]\n')
    return {"UV_CONFIG_FILE": str(config), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def add_torch(folder, version, more=(), **keywords):
    """Its build for the CPU."""
    files = {"torch/version.py": f"__version__ = '{version}'\ncuda = None\n", **dict(more)}
    add_wheel(folder, "torch", version, more=files, **keywords)
