"""What the `spirv` fixture gives a test in another project."""

import os
from collections.abc import Sequence

import frontends
from spirvm.commands.check import check_file, report_text
from spirvm.commands.modules import module_bytes
from spirvm.host.files import is_source
from spirvm.host.program import Program, SpecConstants
from spirvm.runtime.features import offered
from spirvm.runtime.float_mode import DefaultFloatMode
from spirvm.verify.diff.rounds import Settings, diff_files
from spirvm.verify.diff.text import render

Path = str | os.PathLike[str]


class Spirv:
    def load(
        self,
        path: Path,
        options: Sequence[str] = (),
        spec_constants: SpecConstants | None = None,
    ) -> Program:
        """As `spirvm.load`, but also for assembly and for source, which gets clang's `options`."""
        __tracebackhide__ = True
        path = os.fspath(path)
        if is_source(path):
            standard = frontends.standard_for(path)
            settings = frontends.Settings(0, standard, options=options, features=list(offered()))
            module = frontends.compile_file(path, settings).module
        elif options:
            raise TypeError("options are for the compiler, and this file is not source")
        else:
            module = module_bytes(path)
        return Program(module, spec_constants=spec_constants)

    def check(self, path: Path) -> None:
        """Fails the test unless `spirvm check` passes."""
        __tracebackhide__ = True
        with DefaultFloatMode():
            report = check_file(os.fspath(path))
        if report["exit_status"]:
            raise AssertionError(f"{os.fspath(path)}:\n{report_text(report)}")

    def diff(
        self, first: Path, second: Path | None = None, *, kernel: str | None = None, seed: int = 0
    ) -> None:
        """Fails the test unless `spirvm diff` says "agree"."""
        __tracebackhide__ = True
        other = None if second is None else os.fspath(second)
        with DefaultFloatMode():
            report = diff_files(os.fspath(first), other, Settings(kernel=kernel, seed=seed))
        if report["exit_status"]:
            raise AssertionError(render(report))
