import pytest

from spirvm.engine.choice import Choice
from spirvm.engine.native.running import NativeKernel
from tests.native.comparing import launch_on_both


@pytest.fixture
def both(monkeypatch):
    """Every launch runs on both engines. For each, the list gets None or native code's reason."""
    reasons = []

    def launch(*given):
        outcome = launch_on_both(*given)
        reasons.append(outcome.interpreted)
        return outcome

    monkeypatch.setattr(Choice, "set_up", launch)
    monkeypatch.setattr(NativeKernel, "repeat", lambda *_: False)
    return reasons
