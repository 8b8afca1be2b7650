"""No module imports itself by any path, counting imports in functions and those for types."""

from graphlib import TopologicalSorter

import grimp

# For types alone: a launch holds its observers and its memory, whose events lead back to it.
BACKWARDS = {
    "spirvm.lanes.events": {"spirvm.lanes.lanes", "spirvm.lanes.launch", "spirvm.memory.region"},
    "spirvm.lanes.launch": {
        "spirvm.lanes.lanes",
        "spirvm.memory.allocation",
        "spirvm.memory.space",
    },
}


def test_there_is_no_import_cycle():
    graph = grimp.build_graph("spirvm", "extinst", "frontends", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    for name, excused in BACKWARDS.items():
        assert excused <= imports[name]
        imports[name] = imports[name] - excused
    TopologicalSorter(imports).prepare()  # its error names the cycle
