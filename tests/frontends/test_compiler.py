import pytest

import frontends
from frontends import Settings, ToolFailed, ToolMissing, compile_file, compile_source, compiler

STORE = "kernel void k(global int *out) { *out = VALUE; }"


def text(compiled):
    return frontends.disassemble(compiled.module)


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """An empty cache, and a list that grows with each real compilation."""
    monkeypatch.setenv("SPIRVM_CACHE", str(tmp_path / "cache"))
    calls, build = [], compiler._build
    monkeypatch.setattr(compiler, "_build", lambda *args: calls.append(args) or build(*args))
    return calls


def test_the_translator_is_preferred_and_gives_a_valid_module_with_lines(monkeypatch):
    monkeypatch.delenv("SPIRVM_PRODUCER", raising=False)
    compiled = compile_source(STORE, Settings(options=["-DVALUE=1"]))
    assert compiled.producer.kind == "translator"
    assert "OpLine" in text(compiled)
    assert frontends.validate(compiled.module) is None


def test_settings_reach_the_module(producer):
    settings = Settings(address_bits=32, spirv_version="1.0", options=["-D", "VALUE=1234"])
    assembly = text(compile_source(STORE, settings, producer))
    for wanted in ("Physical32", "Version: 1.0", " 1234", '"out"'):
        assert wanted in assembly


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.1", "CLC++2021"])
def test_an_inline_function_has_a_body_in_every_language(producer, standard):
    source = "inline int f(int x) { return x + 1; } kernel void k(global int *p) { *p = f(*p); }"
    assert "OpIAdd" in text(
        compile_source(source, Settings(options=[f"-cl-std={standard}"]), producer)
    )


def test_only_the_devices_features_are_defined(producer):
    source = """#if defined(cl_khr_fp16) || defined(__opencl_c_pipes) || !defined(cl_khr_fp64)
    #error wrong features
    #endif
    kernel void k(global int *out) { *out = cl_unknown_to_clang; }"""
    features = ["cl_khr_fp64", "__opencl_c_fp64", "cl_unknown_to_clang"]
    assert compile_source(source, Settings(features=features), producer).log == ""
    with pytest.raises(ToolFailed, match="wrong features"):
        compile_source(source, Settings(), producer)


@pytest.mark.parametrize("integer", ["int", "long"])
def test_a_sum_that_llvm_would_widen_compiles(producer, integer):
    source = (
        "kernel void k(global T *p, T n) { T s = 0; for (T i = 0; i < n; i++) s += i; *p = s; }"
    )
    compiled = compile_source(source, Settings(level=2, options=[f"-DT={integer}"]), producer)
    assert frontends.validate(compiled.module) is None


def test_intels_sub_group_functions_are_declared(producer):
    settings = Settings(options=["-DVALUE=intel_sub_group_shuffle(*out, 1)"])
    assert "OpSubgroupShuffleINTEL" in text(compile_source(STORE, settings, producer))


def test_headers_in_memory_are_found_and_stay_in_their_folder():
    headers = {"deep/value.h": "#define VALUE 4321"}
    assert " 4321" in text(compile_source(f"#include <deep/value.h>\n{STORE}", headers=headers))
    with pytest.raises(ToolFailed, match="relative path"):
        compile_source(STORE, headers={"../value.h": ""})


def test_a_cached_module_keeps_its_warnings_and_survives_damage(builds, tmp_path):
    source = f"#warning look here\n#define VALUE 1\n{STORE}"
    first = compile_source(source)
    assert "look here" in first.log
    assert compile_source(source) == first
    assert len(builds) == 1
    [entry] = (tmp_path / "cache/modules").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert compile_source(source) == first
    assert len(builds) == 2


def test_the_cache_sees_an_edited_header_and_a_new_one_that_hides_it(builds, tmp_path):
    source, far = tmp_path / "k.cl", tmp_path / "far"
    far.mkdir()
    source.write_text(f'#include "value.h"\n{STORE}')
    for folder, value in [(far, 111), (far, 111), (far, 222), (tmp_path, 333)]:
        (folder / "value.h").write_text(f"#define VALUE {value}")
        assert f"%uint {value}" in text(compile_file(source, Settings(options=[f"-I{far}"])))
    assert len(builds) == 3


def test_a_source_that_reads_the_clock_is_never_cached(builds):
    for _ in range(2):
        compile_source(STORE, Settings(options=["-DVALUE=__TIME__[7]"]))
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_only_costs_time(builds, tmp_path):
    (tmp_path / "cache").write_text("a file, not a folder")
    assert " 77" in text(compile_source(STORE, Settings(options=["-DVALUE=77"])))


def test_a_missing_tool_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    with pytest.raises(ToolMissing, match="install clang-19"):
        compile_source(STORE)
    with pytest.raises(ToolMissing, match="install spirv-tools"):
        frontends.assemble("")


def test_the_spirv_tools_report_faults():
    with pytest.raises(ToolFailed, match="OpNonsense"):
        frontends.assemble("OpNonsense")
    assert "OpMemoryModel" in frontends.validate(frontends.assemble("OpCapability Kernel"))
