"""Each instruction is declared once, where `bind` looks, and costs nothing until it is used."""

import pkgutil
import subprocess
import sys
from collections import Counter

import spirvm.ops
from spirvm.ops.binding import FAMILIES, binders

BIND_AN_ADDITION = """
import sys
from spirvm.ir.ssa import Node
from spirvm.ir.types import Int
from spirvm.ops import bind
one = Node("OpConstant", Int(32), [1])
bind(one)
bind(Node("OpIAdd", Int(32), [one, one]))
print(*sys.modules)
"""


def test_the_families_are_the_modules_that_declare_instructions():
    found = pkgutil.walk_packages(spirvm.ops.__path__, "spirvm.ops.")
    modules = [module.name.removeprefix("spirvm.ops.") for module in found]
    assert sorted(filter(binders, modules)) == sorted(FAMILIES)


def test_no_instruction_is_declared_twice():
    counts = Counter(name for family in FAMILIES for name in binders(family))
    assert [name for name, count in counts.items() if count > 1] == []


def test_integer_arithmetic_imports_no_rare_family():
    modules = subprocess.check_output([sys.executable, "-c", BIND_AN_ADDITION], text=True).split()
    assert "spirvm.ops.arithmetic.integer" in modules
    rare = ("extinst", "spirvm.ops.atomics", "spirvm.ops.groups", "spirvm.ops.images")
    assert [name for name in modules if name.startswith(rare)] == []
