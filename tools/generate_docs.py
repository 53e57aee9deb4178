"""Write the findings' explanations and the report's schema from the source, or --check them."""

from __future__ import annotations

import inspect
import json
import re
import sys
import typing
from pathlib import Path
from typing import Any

from jaxcheck.judge.catalog import catalog
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Kind, Source, Stage, Status
from jaxcheck.model.report import SCHEMA, Backend, Finding, StageState
from jaxcheck.model.snapshot import Snapshot

ROOT = Path(__file__).resolve().parents[1]
_HEADER = r"""---
title: "Findings"
output:
  rmarkdown::html_vignette:
    toc: true
    toc_depth: 2
vignette: >
  %\VignetteIndexEntry{Findings}
  %\VignetteEngine{knitr::rmarkdown}
  %\VignetteEncoding{UTF-8}
---

<!-- Made by `make docs`, from the core's records. -->"""
_SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean"}


def literal(text: str) -> str:
    """Outside code, pandoc would make a dash of --, and emphasis of *."""
    return re.sub(r"(`[^`]*`)|(--|\*)", lambda found: found[1] or f"\\{found[2]}", text)


def findings_page() -> str:
    parts = [
        _HEADER,
        "Every id that a report can hold. `jaxcheck explain ID` and `explain_finding()` print the\n"
        "same text.",
    ]
    for stage in Stage:
        parts.append(f"## {stage}")
        for entry in (entry for entry in catalog().values() if entry.stage == stage):
            parts += [f"### `{entry.id}`", literal(entry.meaning)]
            parts += [f"**What to do.** {literal(entry.advice)}"]
    return "\n\n".join(parts) + "\n"


def findings_for_r() -> str:
    """explain_finding() works without Python."""
    records = []
    for entry in catalog().values():
        fields = {"Id": entry.id, "Formerly": entry.formerly, "Stage": entry.stage}
        fields.update(Meaning=entry.meaning, Remedy=entry.advice)
        records.append("".join(f"{name}: {text}\n" for name, text in fields.items() if text))
    return "\n".join(records)


def schema_of(kind: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        inner = schema_of(arguments[0])
        names = {"enum": [*inner["enum"], None]} if "enum" in inner else {}
        return {**inner, **names, "type": [inner["type"], "null"]}
    if origin is tuple:
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    if origin is typing.Literal:
        return {"type": "string", "enum": list(arguments)}
    if issubclass(kind, Kind):
        return {"type": "string", "enum": [member.value for member in kind]}
    if kind in _SIMPLE:
        return {"type": _SIMPLE[kind]}
    hints = typing.get_type_hints(kind)
    parameters = inspect.signature(kind).parameters.values()
    required = [one.name for one in parameters if one.default is one.empty]
    properties = {name: schema_of(hint) for name, hint in hints.items()}
    return {"type": "object", "required": required, "properties": properties}


def record(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "required": list(properties), "properties": properties}


def report_schema() -> str:
    text, fix = schema_of(str), {"$ref": "#/$defs/fix"}
    finding = {**schema_of(Finding), "required": [*schema_of(Finding)["properties"]][:6]}
    finding["properties"]["fixes"] = {"type": "array", "items": fix}
    report = record(
        schema={"const": SCHEMA},
        version=text,
        status=schema_of(Status),
        device=schema_of(Device),
        summary=text,
        stages=schema_of(tuple[StageState, ...]),
        findings={"type": "array", "items": finding},
        plan={"anyOf": [fix, {"type": "null"}]},
        snapshot=schema_of(Snapshot),
    )
    backend = {"enum": list(BACKENDS)}
    top = report["properties"]
    # Not required: reports of 0.1.0 lack them.
    top.update(
        from_file=schema_of(Source),
        facts={"type": "object", "additionalProperties": text},
        backend=backend,
        backends=schema_of(tuple[Backend, ...]),
        choice=top["plan"],
        others={"type": "array", "items": {"$ref": "#"}},
    )
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "jaxcheck report"}
    fixes = {**schema_of(Fix), "required": ["summary", "command", "verified"]}
    return json.dumps({**header, **report, "$defs": {"fix": fixes}}, indent=1) + "\n"


def main() -> None:
    files = {
        "vignettes/findings.Rmd": findings_page(),
        "inst/findings.dcf": findings_for_r(),
        "inst/python/jaxcheck/report.schema.json": report_schema(),
    }
    for name, content in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(content, "utf-8")
        elif (ROOT / name).read_text("utf-8") != content:
            sys.exit(f"{name} is out of date: run `make docs`")


if __name__ == "__main__":
    main()
