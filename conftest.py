"""Every test that runs in this process has the IR verified after each pass."""

from spirvm.ir.module import Module
from spirvm.ir.verifier import verify

Module.after_pass = verify
