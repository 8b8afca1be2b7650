"""The command line, with what only POSIX has hidden from it."""

import ctypes
import os
import select
import signal
import sys

_NAMES = {
    os: """fork forkpty register_at_fork sched_getaffinity sched_setaffinity killpg setsid getpgid
        getpgrp tcgetpgrp getuid geteuid mkfifo uname sysconf statvfs nice fchmod pread pipe2
        set_blocking getloadavg O_NONBLOCK O_NOFOLLOW O_CLOEXEC""",
    signal: """pthread_sigmask pthread_kill setitimer alarm siginterrupt SIGKILL SIGHUP SIGQUIT
        SIGBUS SIGPIPE SIGALRM SIGCHLD SIGUSR1 SIGUSR2 SIGXFSZ SIGXCPU SIGSTOP SIGTSTP SIGWINCH""",
    select: "poll epoll",
}


def _library(name, *args, load=ctypes.CDLL, **options):
    if name is None:
        raise TypeError("the process's own symbols cannot be loaded")
    return load(name, *args, **options)


if __name__ == "__main__":
    import subprocess  # noqa: F401  (it still takes this system's way to start a child)

    import numpy  # noqa: F401

    sys.modules |= dict.fromkeys("fcntl resource pty termios tty pwd grp readline".split())
    for module, names in _NAMES.items():
        for name in names.split():
            delattr(module, name)
    ctypes.CDLL = _library

    from spirvm.commands import main

    main()
