"""Builds the OpenCL driver's shim into the wheel. Everything else is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


class BuildWithShim(build_py):
    def run(self):
        super().run()
        if self.editable_mode:  # the shim is then built at its first use
            return
        library = runpy.run_path(str(Path(__file__).parent / "spirvm" / "icd" / "library.py"))
        folder = Path(self.build_lib, "spirvm", "icd")
        for stale in folder.glob("shim-*.so"):
            stale.unlink()
        try:
            library["build"](folder)
        except library["NotBuilt"] as error:
            self.warn(f"{error}\nThe rest of spirvm works without it.")


class ForOnePlatform(Distribution):
    def has_ext_modules(self):
        return True


class ForAnyPython(bdist_wheel):
    def get_tag(self):
        """The shim finds Python's functions by name as it runs."""
        return "py3", "none", super().get_tag()[2]


setup(cmdclass={"build_py": BuildWithShim, "bdist_wheel": ForAnyPython}, distclass=ForOnePlatform)
