"""How a kernel calls a `Density`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def call_density(
    typing: Any, address: Any, context: Any, position: Any, gradient: Any, workspace: Any
) -> tuple[Any, Any]:
    """Call the C function at `address` and return its status. It takes contiguous arrays, or pointers.

    The address is an argument, not a global, so one cached kernel serves every model.
    """

    def emit(target: Any, builder: Any, signature: Any, values: Any) -> Any:
        arrays = [
            target.make_array(array_type)(target, builder, array).data
            if isinstance(array_type, types.Array)
            else array
            for array_type, array in zip(signature.args[2:], values[2:], strict=True)
        ]
        arguments = [builder.inttoptr(values[1], arrays[0].type), *arrays]
        function = ir.FunctionType(ir.IntType(64), [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), arguments)

    return types.int64(types.intp, types.intp, position, gradient, workspace), emit
