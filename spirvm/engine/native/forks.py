"""Makes a fork wait while another thread loads or uses LLVM, whose locks a child would inherit."""

import os
import threading

no_fork = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release
    )
