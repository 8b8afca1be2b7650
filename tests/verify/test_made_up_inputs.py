import shlex

import numpy as np
import pytest

from spirvm.host.arguments import ArgumentReader
from tests.support import ROOT, spirvm_command
from tests.verify.comparing import build, kernel, report


@pytest.fixture
def made_up(tmp_path):
    def run(parameters, body, *words, **options):
        return report("run", build(tmp_path / "k.spv", kernel(parameters, body), **options), *words)

    return run


def buffer(text):
    return ArgumentReader().buffer(text, None)


def test_mixed_buffers_hold_edge_cases_and_grow_at_their_end():
    floats, integers = buffer("mixed:f32:4000:1"), buffer("mixed:i32:4000:1:+123456")
    assert np.isnan(floats).any() and {np.inf, -np.inf} <= set(floats)
    assert (np.signbit(floats) & (floats == 0)).any()
    assert {0, -1, 2**31 - 1, -(2**31), 123456} <= set(integers.tolist())
    assert buffer("mixed:f32:100:1").tobytes() == floats[:100].tobytes()
    assert buffer("mixed:f32:100:2").tobytes() != floats[:100].tobytes()


@pytest.mark.parametrize("name", ["i8", "u16", "i64", "u64", "f16", "f64"])
def test_a_mixed_buffer_keeps_to_its_range(name):
    values = buffer(f"mixed:{name}:2000:2..100:+7,500")
    assert 2 <= values.min() < 4 and 98 < values.max() <= 100


@pytest.mark.parametrize("text", ["mixed:f32", "mixed:x:4", "mixed:i8:4:3..1", "mixed:i8:4:.2...8"])
def test_a_wrong_mixed_form_is_refused(text):
    assert report("run", ROOT / "examples/saxpy.spv", f"x={text}")["status"] == "usage"


def test_the_printed_line_gives_the_same_launch():
    first = report("run", ROOT / "examples/saxpy.spv")
    again = report(*shlex.split(first["made_up"]["line"])[1:])
    assert first["status"] == "fine" and again["made_up"] is None
    assert again["buffers"] == first["buffers"] and first["buffers"][1]["changed"]
    assert first["made_up"]["line"] in spirvm_command("run", ROOT / "examples/saxpy.spv").stderr


def test_element_types_come_from_use_where_every_pointer_is_to_bytes(made_up):
    data = made_up(
        "global float4 *a, global short *b, global half *c, global double *d",
        "d[i] = a[i].y + b[2 * i] + vload_half(i, c);",
        producer="backend",
    )
    assert [each["type"] for each in data["buffers"]] == ["f32", "i16", "f16", "f64"]
    assert [each["shape"] for each in data["buffers"]] == [[1024], [512], [256], [256]]


@pytest.mark.parametrize("body", ["out[i] = s[i].x * s[i].n;", "S t = s[i]; out[i] = t.x * t.n;"])
def test_a_struct_gets_a_type_for_each_member(tmp_path, body):
    source = "typedef struct { float x; int n; } S;" + kernel(
        "global S *s, global float *out", body
    )
    data = report("run", build(tmp_path / "k.spv", source, producer="backend"))
    assert "s=mixed:f32+i32:256" in data["made_up"]["line"]


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = a[b[a[i]]];",
        "out[i] = a[i - 1] + a[i + 1];",
        "out[i] = a[i] * b[i] + n;",
        "out[i] = 1000 / a[i];",
        "out[a[i]] = b[i];",
        "int t[5] = {1, 2, 3, 4, 5}; t[b[i]]++; out[i] = t[a[i]];",
        "for (int k = 0; k < n; k++) out[i] ^= a[i * n + k];",
        "local int t[16]; t[get_local_id(0)] = 1; barrier(1); out[i] = t[15];",
        "tile[get_local_id(0)] = a[i]; barrier(1); out[i] = tile[0];",
        "out[get_global_id(1) * n + i] = 1;",
    ],
)
def test_the_inputs_suit_the_kernel(made_up, body):
    data = made_up("global int *a, global int *b, global int *out, local int *tile, int n", body)
    assert data["status"] == "fine"
    assert data["buffers"][2]["changed"] > 8


def test_what_is_given_is_kept(made_up):
    data = made_up("global int *out, int n", "out[i * n] = n;", "n=5", "--global", "10")
    assert data["global_size"] == [10]
    assert data["buffers"][0]["values"] == ([5, 0, 0, 0, 0] * 10)[:46]


def test_an_image_and_a_sampler_are_made_up(made_up):
    body = "out[i] = read_imagef(image, s, (int2)(i, 0));"
    data = made_up("read_only image2d_t image, sampler_t s, global float4 *out", body)
    assert data["status"] == "fine" and data["buffers"][-1]["changed"]


def test_pipes_are_made_up_with_packets_that_do_not_overflow(made_up):
    body = "int2 v; if (!read_pipe(in, &v)) { float f = v.x * v.y; write_pipe(out, &f); }"
    data = made_up("read_only pipe int2 in, write_only pipe float out", body)
    assert data["status"] == "fine" and data["buffers"][-1]["changed"]


def test_a_fault_that_the_inputs_may_have_caused_is_not_the_kernels(made_up):
    data = made_up("global int *global *table, global int *out", "out[i] = *table[i];")
    assert (data["status"], data["findings"]) == ("usage", [])
    assert {fault["kind"] for fault in data["made_up"]["faults"]} <= {
        "null-pointer",
        "out-of-bounds",
    }
    assert data["made_up"]["faults"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("t[me] = a[i]; a[i] = t[me ^ 1];", "data-race"),
        ("for (int k = 0; k < n; k++) { t[me] = k; barrier(1); a[i] = t[me ^ 1]; }", "data-race"),
        ("if (i % 2) a[i] = sub_group_reduce_max(a[i]);", "sub-group-misuse"),
    ],
)
def test_a_fault_that_no_input_has_a_part_in_is_the_kernels(made_up, body, kind):
    data = made_up("global int *a, int n", "local int t[256]; size_t me = get_local_id(0);" + body)
    assert [finding["kind"] for finding in data["findings"]] == [kind]
    assert (data["exit_status"], data["made_up"]["faults"]) == (3, [])


def test_the_faults_that_other_inputs_gave_are_named(made_up):
    data = made_up("global int *a", "a[i] = 1000 / a[i];")
    assert (data["exit_status"], data["made_up"]["avoided"]) == (0, ["division-by-zero"])
