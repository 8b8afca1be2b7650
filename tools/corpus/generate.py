"""Writes a folder of small kernels for `spirvm diff`: python tools/corpus/generate.py FOLDER

Each is meant to be defined for any contents of its buffers, and tries one thing, so that one
fault of a compiler does not hide another.
"""

import re
import sys
from pathlib import Path

HEADER = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define GID get_global_id(0)
#define LID get_local_id(0)
#define GROUP_OF(n) __attribute__((reqd_work_group_size(n, 1, 1)))
"""
# Types, then bodies by name. In a body, x, y and z are inputs of type T, and r is the output.
# U and S are T's unsigned and signed counterparts, and N is its number of components.
SAME_TYPE = {
    "char ushort int ulong uchar4 long2": {
        "saturate": "r = add_sat(x, y) ^ sub_sat(y, z) ^ mad_sat(x, y, z);",
        "halve": "r = hadd(x, y) ^ rhadd(y, z) ^ mul_hi(x, z);",
        "bits": "r = clz(x) ^ ctz(y) ^ popcount(z) ^ rotate(x, y) ^ bitselect(x, y, z);",
        "order": "r = clamp(x, min(y, z), max(y, z)) ^ as_T((U)(abs(x) >> (U)1));",
        "divide": "T d = (y & (T)63) + (T)1; r = x / d ^ z % d ^ x / (T)7 ^ z % (T)10;",
        "shift": "r = x >> y ^ as_T((U)(as_U(z) << as_U(y)));",
        "choose": "r = (x < y ? z : x) ^ select(x, y, z) ^ as_T((S)(x >= z));",
    },
    "float double half float3": {
        "round": "r = z > 0 ? floor(x) : y > 0 ? rint(x) : x > 1 ? trunc(y) : round(y);",
        "exact": "r = copysign(fmod(x, y), z);",
        "fused": "r = fma(x, y, z);",
        "contracted": "r = x * y + z;",
        "elementary": "r = z > 0 ? exp(x) : y > 0 ? log(y) : sin(x);",
        "compare": "r = x < y ? x : !(y <= z) ? y : x != x ? (T)1 : -z;",
        "split": "T whole; r = modf(x, &whole); r = y > 0 ? whole : r;",
    },
    "int uint long float": {
        "sub_group_scan": "r = sub_group_scan_inclusive_max(x == x ? x : 1);",
        "sub_group_shuffle": "r = sub_group_shuffle_xor(x, 1);",
        "work_group_reduce": "r = work_group_reduce_min(x == x ? x : 1);",
    },
    "char ushort uint long": {
        "sub_group_non_uniform": "r = y; if (z & 1) r = sub_group_non_uniform_reduce_min(x);",
        "sub_group_clustered": "r = sub_group_clustered_reduce_max(x, 4);",
    },
    "uchar2 short3 int4 float8 uint16": {
        "swizzle": "r = x; r.s10 = y.s01; r.s0 = z.s1;",
        "vector_memory": "vstoreN(vloadN(GID, (global E *)a), 0, (private E *)&r);",
    },
}
# Conversions, as pairs of types.
CONVERSIONS = {
    "convert_T(x)": "char:int uchar:uint int:char uint:long short4:ulong4 long:float ulong:double"
    " float:double double:float half:float int:half int:uint",
    "convert_T_sat(x)": "int:char uint:uchar int:uchar uint:short long2:int2 float:int"
    " double:ulong float4:uchar4 char:uint",
    "convert_T_rtz(x)": "long:float double:float uint:float float:half",
    "convert_T_rtn(x)": "int:float double2:float2 ulong:double",
    "convert_T_sat_rtp(x)": "float:int double:short",
    "(T)x": "char:ulong ushort:float long:half ulong:float",
    "(T)(x > 3 ? -1 : 0)": "int:float int:long",
    "convert_T(x > 3)": "int4:float4",
    "as_T(x)": "float:uchar4 long:short4 int2:ulong",
    "any(x)": "int4:int char8:int",
    "all(x)": "long2:int",
    "signbit(x)": "float:int double2:long2",
    "isnan(x) + 2 * isinf(x) + 4 * isnormal(x)": "float:int float4:int4 half:int",
}
ATOMICS = {
    "int uint": "atomic_add atomic_min atomic_max atomic_xor",
    "long ulong": "atom_max atom_and",
    "atomic_int atomic_ulong": "atomic_fetch_min atomic_fetch_sub",
}


def _typed(body: str, of: str) -> str:
    element, count = re.fullmatch(r"(\D+)(\d*)", of).groups()
    signed = element.removeprefix("u") + count
    names = {"T": of, "U": f"u{signed}", "S": signed, "E": element, "N": count}
    return re.sub(r"(?<![A-Z])[TUSEN](?![A-Z])", lambda found: names[found[0]], body)


def _same_type():
    for types, bodies in SAME_TYPE.items():
        for name, body in bodies.items():
            for of in types.split():
                source = f"""kernel void k(global T *out, global T *a, global T *b, global T *c) {{
    T x = a[GID], y = b[GID], z = c[GID], r;
    {body}
    out[GID] = r;
}}"""
                yield f"{name}-{of}", _typed(source, of)


def _conversions():
    for expression, pairs in CONVERSIONS.items():
        name = "_".join(re.findall("[a-z]{2,}", expression)) or "cast"
        name += "_test" * (">" in expression)
        for pair in pairs.split():
            source, target = pair.split(":")
            text = f"""kernel void k(global T *out, global {source} *in) {{
    {source} x = in[GID];
    out[GID] = {expression};
}}"""
            yield f"{name}-{source}-{target}", _typed(text, target)


def _atomics():
    for types, functions in ATOMICS.items():
        for of in types.split():
            for function in functions.split():
                source = f"""kernel void k(global {of} *cells, global {of.split("_")[-1]} *in) {{
    {function}(cells + GID % 4, in[GID]);
}}"""
                yield f"{function}-{of}", source


def _programs():
    _, *parts = re.split(r"(?m)^//// (\w+)\n", Path(__file__).with_name("programs.cl").read_text())
    return zip(parts[::2], parts[1::2], strict=True)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    kernels = [*_same_type(), *_conversions(), *_atomics(), *_programs()]
    assert len(dict(kernels)) == len(kernels)
    for name, source in kernels:
        (folder / f"{name}.cl").write_text(HEADER + source.strip() + "\n")
    print(f"{len(kernels)} kernels in {folder}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
