"""`spirvm hunt`, with compilers whose faults are planted, and `spirvm reduce` of a source."""

import re
import shlex
from pathlib import Path
from random import Random

import numpy as np
import pytest

from spirvm.verify.diff.device import Answer
from spirvm.verify.diff.judge import Outputs
from spirvm.verify.hunt import builds, csmith, generator, reproducer, search, templates
from spirvm.verify.hunt.known import known_faults, recognise
from spirvm.verify.hunt.oracle import Inputs, evaluate
from spirvm.verify.hunt.search import Hunt, Sighting, listing
from spirvm.verify.hunt.trial import Trial
from spirvm.verify.reduce.source import MOST_LINES, SourceReducer, Text, laid_out
from tests.support import ROOT, compile_cl, spirvm_command
from tests.verify.comparing import kernel, report


@pytest.fixture
def idle(tmp_path):
    """A compiler whose kernels do nothing, and which costs no time."""
    (module := tmp_path / "idle.spv").write_bytes(compile_cl(generator.SIGNATURE + "{}"))
    return f"cp {shlex.quote(str(module))} {{module}} # {{source}}"


def hunt(folder, *words):
    return report("hunt", "-o", folder / "found", "--jobs", 1, "--count", 1, *words)


def test_a_wrong_result_is_reduced_and_its_report_shows_it_again(tmp_path, idle, monkeypatch):
    data = hunt(tmp_path, "--compiler", idle)
    [fault] = data["faults"]
    assert (data["exit_status"], fault["outcome"], fault["known"]) == (1, "differ", False)
    source, text = (Path(fault[key]).read_text() for key in ("source", "report"))
    assert fault["complete"] and len(source.splitlines()) <= 6 and source in text
    assert re.search(r"expected: .*[1-9].*\nactual: +0,0,0,0", text)

    monkeypatch.chdir(tmp_path)
    words = shlex.split(re.search(r"^spirvm (run .*)", text, re.M)[1])
    for module, status in ((compile_cl(source), 0), ((tmp_path / "idle.spv").read_bytes(), 1)):
        (tmp_path / "k.spv").write_bytes(module)
        assert spirvm_command(*words).exit_code == status


def test_each_bad_build_has_its_own_outcome_and_a_hunt_resumes(tmp_path, idle):
    marker = shlex.quote(str(tmp_path / "calls"))
    faulty = ("sh -c 'kill -SEGV $$'", "echo error: no >&2; false", "echo junk > {module}")
    words = ["--reduce", "none", "--count", 2]
    for each in faulty:
        script = f"if grep -q 'o.0.' {{source}}; then echo >> {marker}; {each}; else {idle}\nfi"
        words += ["--compiler", script]
    first = hunt(tmp_path, *words)
    assert sorted((each["outcome"], each["programs"]) for each in first["faults"]) == [
        ("build-refused", [0, 1]),
        ("compiler-crashed", [0, 1]),
        ("invalid-module", [0, 1]),
    ]
    (tmp_path / "calls").unlink()
    assert hunt(tmp_path, *words) == first and not (tmp_path / "calls").exists()


def test_what_a_compiler_says_stays_text_in_a_report(tmp_path, idle):
    said = r"error: \033[2J ``` <b> $(date)"
    script = (
        f"if grep -q 'o.0.' {{source}}; then printf '{said}' >&2; false\n# ````\nelse {idle}\nfi"
    )
    words = "hunt", "-o", tmp_path, "--jobs", 1, "--count", 1, "--compiler", script
    shown = spirvm_command(*words).stdout
    [text] = (path.read_text() for path in tmp_path.glob("new/*.md"))
    assert "\033" not in shown + text and "\\x1b[2J ``` <b> $(date)" in text
    prose = re.sub(r"(?ms)^(```+)\w*\n.*?^\1`*$", "", text)
    assert "<b>" not in prose and "```" not in prose and "else" not in prose


@pytest.mark.parametrize(
    ("name", "level", "said"),
    [("convert-sign", "-O0", "translation to SPIR-V"), ("minus-one", "-O2", "instcombine (-mllvm")],
)
def test_a_report_names_the_first_pass_that_breaks_it(monkeypatch, name, level, said):
    source, inputs = (ROOT / f"docs/faults/{name}.cl").read_text(), generator.inputs(Random(0))
    build = [each for each in builds.installed([level]) if each.producer == "backend"][-1]
    trial = Trial(source, inputs, evaluate(source, inputs))
    monkeypatch.setattr(reproducer, "program", lambda *_: (trial, None))
    monkeypatch.setattr(Hunt, "builds", lambda _: [build])
    sighting = Sighting(0, build.label, "backend", "differ", "", None, "", None)
    made = reproducer.reproduce(Hunt(), sighting, seconds=0)
    assert said in made.report and made.known == name and not made.complete


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--compiler", "clang"], "needs both"),
        (["--compiler", "no-such-clang {source} {module}"], "not found"),
        (["--compiler", "cc '{source} {module}"], "quotation"),
    ],
)
def test_a_bad_command_is_no_fault(tmp_path, words, message):
    data = hunt(tmp_path, *words)
    assert data["exit_status"] == 2 and message in data["error"]
    assert not (tmp_path / "found").exists()


@pytest.mark.parametrize("name", dict.fromkeys(known.name for known in known_faults()))
def test_a_known_fault_is_listed_and_its_reproducer_is_recognised(name):
    path = f"faults/{name}.cl"
    assert path in (ROOT / "docs/compiler-faults.md").read_text()
    source, inputs = (ROOT / "docs" / path).read_text(), generator.inputs(Random(0))
    producer, level = re.search(r"Fails with: (\w+) (-O.)", source).groups()
    build = [each for each in builds.installed([level]) if each.producer == producer][-1]
    built = build.compile(source)
    failures = Trial(source, inputs, evaluate(source, inputs)).failures(built)
    assert name in [recognise(each, producer, source, listing(built)) for each in failures]


@pytest.mark.parametrize(("size", "outcomes"), [(8, []), (2, ["device-differs"])])
def test_a_device_is_held_to_its_own_size_of_sub_group(monkeypatch, size, outcomes):
    source = generator.SIGNATURE + "{ out[get_global_id(0)] = get_sub_group_size(); }"
    inputs = Inputs((0,), 8, 8, 8, 4)
    answer = Answer(Outputs({1: np.full(8, size, np.uint64)}, b""), "mock", 8, frozenset())
    monkeypatch.setattr("spirvm.verify.hunt.trial.run_on_device", lambda *_: answer)
    trial = Trial(source, inputs, evaluate(source, inputs), "mock")
    module = builds.installed(["-O0"])[0].compile(source)
    assert [failure.outcome for failure in trial.failures(module)] == outcomes


def test_a_program_needs_no_extension_that_the_device_lacks(monkeypatch):
    monkeypatch.setattr(
        search, "extensions_of", lambda _: {*templates.EXTENSIONS} - {"cl_khr_fp64"}
    )
    index = next(n for n in range(50) if "double" in search.program(Hunt(), n)[0].source)
    assert "double" not in search.program(Hunt(device="no doubles"), index)[0].source


def test_a_program_of_csmith_becomes_a_kernel():
    text = """#include "csmith.h"
        static int8_t g_1 = 0x7FLL;
        int main (void)
        {
            int print_hash_value = 0;
            platform_main_begin();
            g_1 = safe_add_func_int8_t_s_s(g_1, 2);
            transparent_crc(g_1, "g_1", print_hash_value);
            platform_main_end(0, print_hash_value);
        }"""
    run = evaluate(csmith.as_kernel(text), Inputs((), 1, 1, 1, 1))
    assert run.out == (2**64 - 127,)


def test_layout_keeps_every_token():
    source = """#define TWICE(x) \\\n (2 * (x))
        struct S { int a; }; // a comment
        int f(int *p) { do { *p = - -1 / *p + +2; } while (p[0]-- > 1.5e-3f);
        #if 1
        if (p) { printf("} ;"); } else return (int)-*p & &p;
        #endif
        }"""
    text = Text.of(source)
    assert Text.of(laid_out(text)).tokens == text.tokens


def test_a_long_source_shrinks_to_what_the_test_needs():
    filler = "".join(f"x += g(x, {n});\n" for n in range(200))
    source = f"void f(int x) {{ {filler} if (x > 1) {{ x = (2 * (bad(x) + 3)); }} {filler} }}"
    reducer = SourceReducer(source, lambda text: "void f(int x) {" in text and "bad(x)" in text)
    reducer.run()
    assert len(reducer.best.splitlines()) == 3 < MOST_LINES and reducer.tests < 200
    assert "if" not in reducer.best and "3" not in reducer.best


def test_reduce_writes_the_smallest_source(tmp_path):
    """The back end zero-extends here. The first value of `x` stays, or it would be unwritten."""
    path = tmp_path / "k.cl"
    path.write_text(kernel("global int *out", "char x = -1; out[i] = 5;\nout[i] = convert_int(x);"))
    data = report("reduce", path, "-o", tmp_path / "k.launch", "--rounds", 1)
    smallest = Path(data["source"]["path"]).read_text()
    assert data["source"]["path"] == str(tmp_path / "k.reduced.cl") and "5" in path.read_text()
    assert "convert_int(x)" in smallest and "x = -1" in smallest and "5" not in smallest
    assert data["comparison"]["verdict"] == "differ"


def test_reduce_shrinks_a_source_that_crashes_the_compiler(tmp_path):
    body = "kernel void k(int x) { __builtin_add_overflow(x, x, &x); }"
    (path := tmp_path / "k.cl").write_text("void unused(void) {}\n" + body)
    data = report("reduce", path, "-o", tmp_path / "small.launch")
    smallest = (tmp_path / "small.cl").read_text()
    assert data["exit_status"] == 0 and "SADDO" in data["reason"]
    assert "add_overflow" in smallest and "unused" not in smallest
