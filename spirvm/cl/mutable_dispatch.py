"""cl_khr_command_buffer_mutable_dispatch: changing recorded launches between submissions."""

import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from spirvm.cl import info, kinds, native
from spirvm.cl.command_buffers import MUTABLE_FIELDS
from spirvm.cl.info import INFO, Answer, InfoTable, Query, answer, fixed
from spirvm.cl.kernels import RawArgument, argument_for
from spirvm.cl.kinds import POINTER, UINT, ParameterKind, handle, invalid
from spirvm.cl.registry import entry, entry_of
from spirvm.cl.svm import EXEC_VALUE, clSetKernelExecInfo, pointer_argument
from spirvm.runtime import constants as c
from spirvm.runtime.commands.command_buffer import CommandBuffer, Dispatch, MutableCommand, snapshot
from spirvm.runtime.commands.sizes import Sizes
from spirvm.runtime.errors import CLError

Pairs = tuple[tuple[int, Any], ...]
_COMMAND = handle(MutableCommand)
_CONFIG = struct.Struct("=Q4I6Q")
_ITEM = struct.Struct("=I4xQQ")  # an argument, or execution information


class Config(NamedTuple):
    """A cl_mutable_dispatch_config_khr."""

    command: MutableCommand
    arg_list: Pairs = ()
    arg_svm_list: Pairs = ()
    exec_info_list: Pairs = ()
    global_work_offset: Sizes | None = None
    global_work_size: Sizes | None = None
    local_work_size: Sizes | None = None


_NEEDS = {
    "arg_list": "ARGUMENTS",
    "arg_svm_list": "ARGUMENTS",
    "exec_info_list": "EXEC_INFO",
    "global_work_offset": "GLOBAL_OFFSET",
    "global_work_size": "GLOBAL_SIZE",
    "local_work_size": "LOCAL_SIZE",
}


def _read_items(count: int, address: int, read: Callable[[int, int], Any]) -> Pairs:
    if bool(count) != bool(address):
        raise invalid(f"a list of {count} entries is {'not ' * (not count)}null")
    items = _ITEM.iter_unpack(native.bytes_at(address, count * _ITEM.size) if count else b"")
    return tuple((key, read(size, value)) for key, size, value in items)


def _other_dimensions() -> CLError:
    return CLError(c.CL_INVALID_OPERATION, "an update cannot change the number of dimensions")


def _read_config(address: int) -> Config:
    if not address:
        raise invalid("a configuration is null")
    word, args, svm_args, infos, dimensions, *at = _CONFIG.unpack(
        native.bytes_at(address, _CONFIG.size)
    )
    command = _COMMAND.read(word)
    count = len(command.dispatch.ndrange.global_size)
    if dimensions not in (0, count):
        raise _other_dimensions()
    return Config(
        command,
        _read_items(args, at[0], RawArgument),
        _read_items(svm_args, at[1], lambda _, value: POINTER.read(value)),
        _read_items(infos, at[2], EXEC_VALUE.read),
        *(tuple(native.words_at(sizes, count)) if sizes else None for sizes in at[3:]),
    )


def _read_configs(count: int, types: int, configs: int) -> Iterator[Config]:
    """Lazily, since the command buffer's own errors come first."""
    addresses = kinds.counted_words(count, configs)
    if bool(addresses) != bool(types):
        raise invalid("the count and the list of types disagree")
    for index, address in enumerate(addresses):
        if any(native.bytes_at(types + 4 * index, 4)):
            raise invalid("a type is not CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR")
        yield _read_config(address)


def _check_items(value: Any, check: Callable[[Any], Any] = lambda value: value) -> Pairs:
    if not isinstance(value, Mapping):
        raise invalid("arguments and execution information are given as a dict")
    return tuple((UINT.check(key), check(item)) for key, item in value.items())


def _check_config(value: object) -> Config:
    if not isinstance(value, Mapping) or value.keys() - Config._fields:
        raise invalid(f"a configuration is a dict with some of {', '.join(Config._fields)}")
    return Config(
        _COMMAND.check(value.get("command")),
        _check_items(value.get("arg_list", {})),
        _check_items(value.get("arg_svm_list", {}), POINTER.check),
        _check_items(value.get("exec_info_list", {})),
        *(kinds.optional_sizes(value.get(name)) for name in Config._fields[4:]),
    )


def _updated(old: Dispatch, config: Config) -> Dispatch:
    command = config.command
    for name, field in _NEEDS.items():
        if getattr(config, name) and not command.fields & getattr(
            c, f"CL_MUTABLE_DISPATCH_{field}_KHR"
        ):
            raise CLError(
                c.CL_INVALID_OPERATION,
                f"the command was recorded without CL_MUTABLE_DISPATCH_{field}_KHR",
            )
    if any(sizes and len(sizes) != len(old.ndrange.global_size) for sizes in config[4:]):
        raise _other_dimensions()
    kernel = snapshot(old.kernel)
    for index, value in config.arg_list:
        kernel.arguments[index] = argument_for(kernel, index, value)
    for index, pointer in config.arg_svm_list:
        kernel.arguments[index] = pointer_argument(kernel, index, pointer)
    for key, value in config.exec_info_list:
        entry_of(clSetKernelExecInfo).function(kernel, key, value)
    new = Dispatch(
        command.buffer.queue,
        kernel,
        config.global_work_offset or old.ndrange.global_offset,
        config.global_work_size or old.ndrange.global_size,
        config.local_work_size or old.local,
    )
    if new.uniform != old.uniform:
        raise CLError(
            c.CL_INVALID_OPERATION, "an update cannot change whether work-groups are uniform"
        )
    return new


_CONFIGS = ParameterKind(
    3, _read_configs, lambda values: [*map(_check_config, kinds.sequence(values))]
)


@entry(CommandBuffer, _CONFIGS)
def clUpdateMutableCommandsKHR(command_buffer: CommandBuffer, configs: list[Config]) -> None:
    """All of the updates take effect, or none."""
    if not command_buffer.finalized:
        raise CLError(c.CL_INVALID_OPERATION, "the command buffer is not finalized")
    if not command_buffer.flags & c.CL_COMMAND_BUFFER_MUTABLE_KHR:
        raise CLError(c.CL_INVALID_OPERATION, "CL_COMMAND_BUFFER_MUTABLE_KHR was not given")
    updates: dict[MutableCommand, Dispatch] = {}
    for config in configs:
        command = config.command
        if command.buffer is not command_buffer:
            raise CLError(command.invalid, "the command is from another command buffer")
        updates[command] = _updated(updates.get(command, command.dispatch), config)
    with command_buffer.context.scheduler.lock:
        for command, dispatch in updates.items():
            command.replace(dispatch)


def _of_dispatch(get: Callable[[Dispatch], Sizes]) -> Query:
    return Query(info.SIZES, lambda command: list(get(command.dispatch)))


MUTABLE_COMMAND_INFO: InfoTable = {
    c.CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR: Query(info.HANDLE, lambda m: m.buffer.queue),
    c.CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR: Query(info.HANDLE, lambda m: m.buffer),
    c.CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR: Query(info.UINT, lambda m: m.dispatch.type),
    c.CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR: Query(info.PROPERTIES, lambda m: list(m.properties)),
    c.CL_MUTABLE_DISPATCH_KERNEL_KHR: Query(info.HANDLE, lambda m: m.kernel),
    c.CL_MUTABLE_DISPATCH_DIMENSIONS_KHR: Query(info.UINT, lambda m: len(m.dispatch.ndrange[0])),
    c.CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR: _of_dispatch(lambda d: d.ndrange.global_offset),
    c.CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR: _of_dispatch(lambda d: d.ndrange.global_size),
    c.CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR: _of_dispatch(
        lambda d: d.local or (0,) * len(d.ndrange.global_size)
    ),
}


@entry(MutableCommand, UINT, returns=INFO)
def clGetMutableCommandInfoKHR(command: MutableCommand, name: int) -> Answer:
    return answer(MUTABLE_COMMAND_INFO, name, command)


DEVICE_INFO: info.InfoTable = {
    c.CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR: fixed(info.BITFIELD, MUTABLE_FIELDS)
}
