"""Arrays without reference counting, for a kernel that is too branched for LLVM to remove it."""

from typing import Any, TypeVar

from numba import types
from numba.extending import intrinsic, overload

Value = TypeVar("Value")


def borrowed(value: Value) -> Value:
    """`value`, with any arrays and generators in it uncounted. It must be an argument that Python keeps alive."""
    return value


def _without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        for i, field in enumerate(kind):
            part = _without_owners(context, builder, field, builder.extract_value(value, i))
            value = builder.insert_value(value, part, i)
    elif isinstance(kind, types.Array | types.NumPyRandomGeneratorType):
        owner = context.data_model_manager[kind].get_field_position("meminfo")
        value = builder.insert_value(value, value.type.elements[owner](None), owner)
    return value


@intrinsic
def _borrow(typing_context: Any, value: Any) -> Any:
    return value(value), lambda context, builder, signature, args: _without_owners(context, builder, value, args[0])


overload(borrowed, inline="always")(lambda value: lambda value: _borrow(value))
