"""Who made a module is judged by its shape, and a user can overrule that."""

import json
import os

import numpy as np
import pytest

import frontends
import spirvm
from spirvm.binary import parse
from spirvm.binary.link import link
from spirvm.ir.module import decode
from spirvm.ir.passes import hoisted_loads
from spirvm.ir.producers.table import VARIABLE, Allowance
from tests.support import ROOT, compile_cl, run, spirvm_command

# Work-item 0 writes `slot`, and work-item READER reads it. The optimiser hoists the read for all.
HOISTED = """ATTRIBUTE kernel void k(global int *a, global int *b) {
    local int slot;
    size_t i = get_local_id(0);
    if (b[i] == 0) slot = b[7];
    int seen = 0;
    if (b[i + 4] == 4 + READER) seen = slot;
    a[i] = seen;
}"""
LIBRARY = "int twice(int x) { return 2 * x; }"


def hoisted(producer="translator", level=2, reader=0, attribute=""):
    return compile_cl(HOISTED, producer, level, {"READER": reader, "ATTRIBUTE": attribute})


def findings(module):
    return run(module, np.zeros(4, "i4"), np.arange(8, dtype="i4"), items=4).findings


def with_generator(module, tool):
    return parse(module)._replace(generator=tool << 16).encode()


def packed(how, producer, level, reader):
    module = hoisted(producer, level, reader, "__attribute__((noinline))" * (how == "noinline"))
    if how == "reassembled":
        return with_generator(module, 7)
    if how == "linked":  # with the other producer's code, at the other level
        other = "backend" if producer == "translator" else "translator"
        return link([module, compile_cl(LIBRARY, other, 2 - level)])
    return module


@pytest.mark.parametrize("how", ["as it is", "noinline", "reassembled", "linked"])
def test_a_verdict_does_not_hang_on_how_the_module_was_packed(how, producer, level):
    assert findings(packed(how, producer, level, reader=0)) == []
    assert [each.kind for each in findings(packed(how, producer, level, reader=1))] == ["data-race"]


def test_a_producer_is_known_without_its_header(producer, level):
    profile = decode(with_generator(hoisted(producer, level), 17)).profile
    assert (profile.producer.name, profile.judged_by) == (producer, "shape")


def test_another_compiler_is_taken_by_the_letter():
    assert [each.kind for each in findings(with_generator(hoisted(), 41))] == ["data-race"]


def test_assembly_that_names_no_source_is_taken_by_the_letter():
    module = frontends.assemble(
        "OpCapability Addresses OpCapability Kernel OpCapability Linkage"
        " OpMemoryModel Physical64 OpenCL",
        "spv1.4",
    )
    assert decode(module).profile.producer.name == "other"


SHAPES = """
typedef struct { int a[9]; } Big;
void keep(int *x);
#define APART __attribute__((noinline))
APART int plain(int x) { return x * x; }
APART int only_escapes(int x) { keep(&x); return x; }
APART int is_volatile(int x) { volatile int y = x + 1; return y; }
APART int has_no_parameter(void) { return get_global_id(0); }
APART int by_value(Big big) { return big.a[get_global_id(0)]; }
APART int of_a_bool(bool x) { return x ? get_global_id(0) : 3; }
APART void exchange(global atomic_int *p, int step) {
    int seen = 0;
    while (!atomic_compare_exchange_strong(p, &seen, seen * step));
}
__attribute__((always_inline)) int always(int x) { return x + 1; }
"""


def test_each_function_is_judged_by_its_shape(producer, level):
    profile = decode(compile_cl(SHAPES, producer, level)).profile
    assert [profile.is_optimised(id) for id in profile.functions] == [bool(level)] * 8


def test_a_read_whose_value_is_dropped_races_in_unoptimised_code(producer):
    source = """kernel void k(global int *a, global int *b) {
        local int slot;
        size_t i = get_local_id(0);
        if (i == 0) slot = 1;
        int seen = slot;
        if (b[i] == 0) a[i] = seen;
    }"""
    module = with_generator(compile_cl(source, producer, 0), 7)
    assert "data-race" in [each.kind for each in findings(module)]


def test_a_search_that_gives_up_reports_the_race_and_its_doubt(monkeypatch):
    monkeypatch.setattr(hoisted_loads, "_MOST_BLOCKS", 1)
    [race] = findings(hoisted())
    assert "may have hoisted" in race.help


@pytest.mark.parametrize(
    ("words", "races"),
    [
        ("auto", 0),
        ("other", 1),
        ("unoptimised", 1),
        ("no-hoisted-loads", 1),
        ("no-split-stores", 0),
    ],
)
def test_the_variable_overrides_the_judgement(monkeypatch, words, races):
    monkeypatch.setenv(VARIABLE, words)
    assert len(findings(hoisted())) == races


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv(VARIABLE, "gcc")
    with pytest.raises(spirvm.Error, match=f"{VARIABLE}: 'gcc' is not one of"):
        spirvm.load(hoisted())


def test_the_flag_lasts_for_one_command(tmp_path):
    (path := tmp_path / "k.spv").write_bytes(with_generator(hoisted(), 41))
    words = "run", path, "--global", 4, "--local", 4, "zeros:i32:4", "arange:i32:8"
    assert spirvm_command(*words, "--made-by", "translator").exit_code == 0
    assert VARIABLE not in os.environ
    assert spirvm_command(*words).exit_code == 3
    assert spirvm_command(*words, "--made-by", "gcc").exit_code == 2


def test_info_shows_the_allowances(tmp_path):
    (path := tmp_path / "k.spv").write_bytes(link([hoisted(), compile_cl(LIBRARY)]))
    shown = json.loads(spirvm_command("info", path, "--json").stdout)["producer"]
    assert (shown["name"], shown["judged_by"]) == ("translator", "header")
    assert {
        each["name"]: shown["functions"] - each["functions"] for each in shown["allowances"]
    } == {
        "hoisted-loads": 1,
        "split-stores": 1,
        "unrolled-loops": 1,
        "folded-addresses": 1,
        "merged-loops": 1,
        "dereferenceable": 0,
    }
    text = spirvm_command("info", path, "--made-by", "backend,unoptimised").stdout
    assert "made by: backend" in text and "fma-for-mad" in text and "hoisted-loads" not in text


def test_the_manual_lists_every_allowance():
    page = (ROOT / "docs" / "compilers.md").read_text()
    assert [each for each in Allowance if f"| `{each}` |" not in page] == []
