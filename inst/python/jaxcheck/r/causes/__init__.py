"""Causes in the R session."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.snapshot import Session
from jaxcheck.records.cause import At, Cause, Found
from jaxcheck.records.checks import SEE_SESSION
from jaxcheck.records.wording import who_set


class InSession(Cause, at=At.SESSION):
    check = SEE_SESSION

    def test(self, case: Case) -> Found:
        return self.test_in(case, case.session) if case.session else ()

    def test_in(self, case: Case, session: Session) -> Found:
        return ()


def why_chosen(case: Case, session: Session) -> tuple[str, ...]:
    """The rule that picked the interpreter, and who set that rule."""
    picks = f"reticulate picks {session.chosen}, because of {session.chosen_by}."
    return picks, *who_set(case, session.chooser_variable)
