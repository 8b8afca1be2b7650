"""Compiles LLVM text to an object. As a script it does so from stdin to stdout.

It imports nothing of ours, so that such a process starts quickly.
"""

import sys
from functools import cache

from llvmlite import binding as llvm

# LLVM's whole O2 takes ten times as long as these.
PASSES = ("sroa", "simplify_cfg", "instruction_combine", "simplify_cfg")
END = b"\0end of the object"  # a host that ignores SIGCHLD hides a child's status


@cache
def processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@cache
def _machine() -> llvm.TargetMachine:
    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, reloc="pic", codemodel="small")


def object_of(text: str) -> bytes:
    machine = _machine()
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()  # LLVM would abort the process on what this refuses
        passes = llvm.create_new_module_pass_manager()
        for name in PASSES:
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        data: bytes = machine.emit_object(module)
    return data


if __name__ == "__main__":
    sys.stdout.buffer.write(object_of(sys.stdin.read()) + END)
