"""The shapes and storage of declared variables. A tuple has one of each for every leaf."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from hyla.compiler.builder import Builder
from hyla.compiler.expression import Expr
from hyla.stan.syntax import tree
from hyla.stan.types import Type
from hyla.stan.values import Shape, Value, allocate, record


def leaves_of(sized: tree.SizedType, name: str = "") -> Iterator[tuple[str, tree.SizedType]]:
    """Each part that is no tuple, with its name, such as `x.2`."""
    if not sized.parts:
        yield name, sized
    for number, part in enumerate(sized.parts, 1):
        yield from leaves_of(part, f"{name}.{number}")


def shapes_of(sized: tree.SizedType, size_of: Callable[[tree.Expression], Expr]) -> list[Shape]:
    dims, sizes = tuple(map(size_of, sized.dims)), tuple(map(size_of, sized.sizes))
    if sized.parts:
        return [dims + shape for part in sized.parts for shape in shapes_of(part, size_of)]
    return [dims + (sizes * 2 if sized.type.base == "matrix" and len(sizes) == 1 else sizes)]


def leaf_types(stan_type: Type) -> list[Type]:
    inner = [leaf for part in stan_type.parts for leaf in leaf_types(part.array(stan_type.dims))]
    return inner or [stan_type]


def assembled(stan_type: Type, leaves: Iterable[Value]) -> Value:
    pending = iter(leaves)
    if not stan_type.parts:
        return next(pending)
    parts = [assembled(part.array(stan_type.dims), pending) for part in stan_type.parts]
    return record(stan_type.dims, parts)


def storage_for(code: Builder, stan_type: Type, shapes: Sequence[Shape], name: str) -> Value:
    pairs = zip(leaf_types(stan_type), shapes, strict=True)
    return assembled(stan_type, [allocate(code, leaf, shape, name) for leaf, shape in pairs])
