"""The manual's page on extensions is true."""

import re
import runpy

from spirvm import cl
from tests.support import ROOT


def test_the_table_agrees_with_the_device():
    text = (ROOT / "docs" / "device.md").read_text()
    rows = re.findall(r"^\| (`cl_.*?) \| (yes|no) \|", text, re.MULTILINE)
    listed = [(name, answer) for names, answer in rows for name in re.findall(r"\w+", names)]
    assert len(dict(listed)) == len(listed)
    [device] = cl.clGetDeviceIDs(None)
    offered = cl.clGetDeviceInfo(device, cl.CL_DEVICE_EXTENSIONS).split()
    assert {name for name, answer in listed if answer == "yes"} == set(offered)
    assert cl.clGetPlatformInfo(None, cl.CL_PLATFORM_EXTENSIONS).split() == offered


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "command_buffer.py"))
    assert capsys.readouterr() == ("[  0. 111. 222. 333.]\n", "")
