"""The data of a report that an earlier release stored, in today's shape."""

from __future__ import annotations

from typing import Any

from jaxcheck.model.backends import BACKENDS

# With backend="auto", 0.1.0 could check Keras's backend beside JAX. Its verdict then had Keras's
# before these words, and JAX's after them.
SECOND_VERDICT = " By itself, "


def has_two_verdicts(data: dict[str, Any]) -> bool:
    """Any other report beside the main one was asked for by name."""
    asked = (other["snapshot"]["options"]["backend"] for other in data.get("others", ()))
    return not set(asked) <= set(BACKENDS)


def current_snapshot(data: dict[str, Any]) -> dict[str, Any]:
    return {**data, "session": _session(data["session"])} if data.get("session") else data


def _session(stored: dict[str, Any]) -> dict[str, Any]:
    session = dict(stored)
    if "chooser_variable" not in stored:  # it was said only in words
        words = stored.get("chosen_by", "")
        session["chooser_variable"] = words if words.isupper() else ""
        session["chosen_by_name"] = words.startswith("the environment name")
    if "others_with_jax" in stored:
        others = stored.get("others_with") or {}
        session["others_with"] = {"jax": stored["others_with_jax"], **others}
    if "jax_imported" in (stored.get("locks") or ()):
        session["locks"] = _locks(stored["locks"])
    return session


def _locks(stored: dict[str, Any]) -> dict[str, Any]:
    """JAX had fields of its own."""
    started = list(stored.get("started", ()))
    if stored.get("platform"):
        of_jax = {"backend": "jax", "platform": stored["platform"], "devices": stored["devices"]}
        started.insert(0, {**of_jax, "error": stored.get("backend_error")})
    configured = {
        "JAX_PLATFORMS": stored.get("jax_platforms") or None,
        "JAX_DEFAULT_DEVICE": stored.get("default_device"),
    }
    return {
        **stored,
        "imported": [name for name in BACKENDS if stored.get(f"{name}_imported")],
        "started": started,
        "configured": configured if stored["jax_imported"] else {},
    }


def current_finding(data: dict[str, Any]) -> dict[str, Any]:
    """That a trial had revealed it was said only by its last line."""
    evidence = data.get("evidence") or ()
    if "revealed" in data or "This shows once the fixes above are applied." not in evidence:
        return data
    details = [*data.get("detail_evidence", ()), len(evidence) - 1]
    return {**data, "revealed": True, "detail_evidence": details}
