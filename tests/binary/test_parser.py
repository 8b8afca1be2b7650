import struct

import numpy as np
import pytest

import spirvm
from benchmarks.large_modules import branches
from spirvm.binary import parse, tables
from tests.support import ROOT, assemble, run
from tools import generate_grammar

SAXPY = (ROOT / "examples" / "saxpy.spv").read_bytes()


def test_the_tables_hold_all_of_the_grammar_on_pypi():
    """They come from newer headers, which rename and widen a few rows of extensions."""
    older = {}
    exec(generate_grammar.generate(), older)
    pairs = [(older[name], vars(tables)[name]) for name in ("CORE", "OPENCL_STD")]
    for name in ("VALUE_ENUMS", "BIT_ENUMS"):
        pairs += [(rows, vars(tables)[name][kind]) for kind, rows in older[name].items()]
    for old, new in pairs:
        assert {n: new[n][1] for n in old} == {n: row[1] for n, row in old.items()}
        assert all(new[n][0] == name for n, (name, *_) in old.items() if not name.endswith("NV"))
    assert older["DEBUG_SETS"] == tables.DEBUG_SETS


def test_a_module_is_encoded_as_it_was():
    assert parse(SAXPY).encode() == SAXPY


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("minor", range(7))
def test_every_version_runs_in_either_byte_order(minor, order):
    words = np.frombuffer(assemble(branches(3), f"spv1.{minor}"), "<u4")
    x = np.array([4], np.uint32)
    run(words.astype(f"{order}u4").tobytes(), x, kernel="k")
    assert (words[1], x[0]) == (0x10000 | minor << 8, 7)


def test_a_later_version_is_refused_by_its_number():
    with pytest.raises(spirvm.Unsupported, match=r"SPIR-V 1\.7"):
        spirvm.load(SAXPY[:4] + struct.pack("<I", 0x10700) + SAXPY[8:])


def test_a_module_that_is_cut_anywhere_never_offers_its_kernel():
    module = assemble(branches(1))
    for length in range(len(module)):
        try:
            assert not spirvm.load(module[:length]).kernels
        except spirvm.InvalidModule as error:
            assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize("mode", ["Initializer", "Finalizer"])
def test_an_entry_point_that_no_host_calls_has_no_parameters(mode):
    text = branches(1).replace("%void =", f"OpExecutionMode %k {mode}\n%void =", 1)
    with pytest.raises(spirvm.InvalidModule, match="'k' is an initializer or finalizer with"):
        spirvm.load(assemble(text))
