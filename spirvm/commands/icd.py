"""`spirvm icd`: register spirvm beside the other OpenCL platforms, or remove it."""

import os
from pathlib import Path

import click

from spirvm.commands.output import say
from spirvm.icd import vendors


def _default_folder() -> Path:
    chosen = os.environ.get("OCL_ICD_VENDORS", "")
    return Path(chosen) if os.path.isdir(chosen) else vendors.SYSTEM_FOLDER


_folder_option = click.option(
    "--vendors",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=_default_folder,
    help=f"The loader's folder.  [default: $OCL_ICD_VENDORS, or {vendors.SYSTEM_FOLDER}]",
)


def _cannot_change(folder: Path, error: OSError) -> click.UsageError:
    return click.UsageError(
        f"cannot change {folder}: {error.strerror}. Run this as the folder's owner,"
        " or give --vendors a folder of your own and set OCL_ICD_VENDORS to it."
    )


@click.group("icd")
def command() -> None:
    """Register spirvm beside the other OpenCL platforms, or remove it."""


@command.command()
@_folder_option
def install(folder: Path) -> None:
    """Let every OpenCL program see this installation of spirvm."""
    try:
        vendors.register(folder)
    except OSError as error:
        raise _cannot_change(folder, error) from None
    say(f"spirvm is registered in {folder}")


@command.command()
@_folder_option
def remove(folder: Path) -> None:
    """Undo `install`."""
    try:
        removed = vendors.unregister(folder)
    except OSError as error:
        raise _cannot_change(folder, error) from None
    say(f"spirvm is removed from {folder}" if removed else f"spirvm was not registered in {folder}")
