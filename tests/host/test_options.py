"""A launch's options mean the same as flags, variables and keywords."""

import numpy as np
import pytest

import spirvm
from spirvm.engine import executable
from spirvm.engine.request import LAUNCH_SETTINGS, Engine, Options
from spirvm.host.program import make_options
from spirvm.runtime.settings import read_settings
from tests.support import ROOT, spirvm_command

SAXPY = ROOT / "examples" / "saxpy.spv"
WORDS = ("--global", 1, 2, "f32:1", "f32:1")
# As text, as a Python value, and wrong.
VALUES = {
    "checks": ("data-race,misaligned", ["misaligned", "data-race"], " "),
    "allow": ("data-race:x", ["data-race:x"], "races"),
    "fail_fast": ("1", True, "perhaps"),
    "sub_group_size": ("8", np.int32(8), "3"),
    "seed": (str(2**64 - 1), 2**64 - 1, "-1"),
    "timeout": ("1e3", 1000, "nan"),
    "denormals": ("flush", "flush", "zero"),
    "engine": ("reference", "reference", "native code"),
}


@pytest.fixture
def launched(monkeypatch):
    seen, launch = [], executable.Executable.launch
    monkeypatch.setattr(
        executable.Executable, "launch", lambda *given: seen.append(given[-1]) or launch(*given)
    )
    monkeypatch.delenv("SPIRVM_ENGINE", raising=False)
    return seen


@pytest.mark.parametrize("setting", LAUNCH_SETTINGS, ids=lambda setting: setting.name)
def test_each_way_gives_the_same_option(setting, launched):
    name, (text, value, wrong) = setting.name, VALUES[setting.name]
    flag = (setting.flag, text) if setting.metavar else (setting.flag,)
    assert spirvm_command("run", SAXPY, *WORDS, *flag).exit_code == 0
    spirvm.load(SAXPY).run("saxpy", 2, *np.ones((2, 1), "f4"), global_size=1, **{name: value})
    variables = {setting.variable: text, "SPIRVM_NO_DEFAULT_SUPPRESSIONS": "1"}
    everyone = *launched, read_settings(variables).options
    [given] = {getattr(options, name) for options in everyone}
    assert len(everyone) == 3 and given != getattr(Options(), name)
    with pytest.raises(spirvm.CLError):
        make_options(**{name: wrong})
    with pytest.raises(ValueError, match=setting.variable):
        read_settings({setting.variable: wrong})


def test_the_engine_is_not_saved_and_a_variable_may_choose_it(launched, monkeypatch, tmp_path):
    saved = tmp_path / "k.launch"
    spirvm_command("run", SAXPY, *WORDS, "--engine", "reference", "--save-launch", saved)
    spirvm_command("run", saved)
    monkeypatch.setenv("SPIRVM_ENGINE", "reference")
    spirvm_command("run", saved)
    spirvm_command("run", saved, "--engine", "interpreter")
    assert [each.engine for each in launched] == ["reference", "auto", "reference", "interpreter"]


def test_diff_runs_on_the_chosen_engine(launched):
    assert spirvm_command("diff", SAXPY, SAXPY, *WORDS, "--engine", "reference").exit_code == 0
    assert {options.engine for options in launched} == {Engine.REFERENCE}
