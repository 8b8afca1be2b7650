"""Fails a test that the catalogue cites, unless the kind that it is cited for comes up in it."""

import pytest

from spirvm.diagnostics import Error, Finding
from tests.catalogue.entries import ENTRIES, REFUSED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    wanted = {entry.kind for entry in ENTRIES if entry.is_shown_by(item.nodeid)}
    if not wanted:
        return (yield)
    seen, make_finding, make_error = set(), Finding.__new__, Error.__init__

    def finding(cls, *fields, **named):
        made = make_finding(cls, *fields, **named)
        seen.add(made.kind)
        return made

    def error(self, *arguments):
        seen.add(REFUSED)
        make_error(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Finding, "__new__", staticmethod(finding))
        patch.setattr(Error, "__init__", error)
        result = yield
    assert wanted <= seen, f"undefined.toml cites this test for {wanted - seen}, which did not come"
    return result
