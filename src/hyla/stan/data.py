"""From a user's values to the variables of the data block, checked against their declarations."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyla.compiler.expression import Buffer, value_of
from hyla.core.errors import InputError, suggest
from hyla.core.seeding import new_stream
from hyla.stan.context import show
from hyla.stan.evaluate import evaluate, new_program
from hyla.stan.lowering.blocks import BlockLowerer
from hyla.stan.lowering.declared import assembled, leaf_types, leaves_of
from hyla.stan.lowering.expressions import Mode
from hyla.stan.syntax import tree
from hyla.stan.syntax.expressions import LARGEST_INT
from hyla.stan.types import Type
from hyla.stan.values import Value, known, stored_in

Extents = tuple[int, ...]

# This is the key of its random stream, which no chain has.
_TRANSFORMED_DATA = 2**31
_MISSING_REMEDY = "Drop it, or model it as a parameter."
_SPECIAL = {"nan": math.nan, "inf": math.inf, "infinity": math.inf, "+inf": math.inf}
_SPECIAL |= {"-inf": -math.inf, "-infinity": -math.inf}


@dataclass(frozen=True)
class Source:
    """Named values. `line_of` finds a name, and the element at a first index from 0, in their file."""

    values: Mapping[str, Any]
    file: str | None = None
    line_of: Callable[[str, int | None], int | None] = lambda name, element: None

    def error(self, name: str, cause: str, remedy: str, element: int | None = None) -> InputError:
        return InputError(cause, remedy, self.file, self.line_of(name.partition(".")[0], element))


def _element(name: str, index: Sequence[int]) -> str:
    return f"{name}[{', '.join(str(each + 1) for each in index)}]" if len(index) else name


def _extents(shape: Extents) -> str:
    return f"size {' x '.join(map(str, shape))}" if shape else "one number"


class _DeclarationReader:
    def __init__(self, source: Source, declaration: tree.Declaration) -> None:
        self.source = source
        self.declared = f"'{declaration.text}' (line {declaration.place.line} of the program)"

    def _refuse(self, name: str, index: Sequence[int], found: str, remedy: str) -> InputError:
        cause = f"{_element(name, index)} is {found}, but it is declared as {self.declared}."
        return self.source.error(name, cause, remedy, index[0] if len(index) else None)

    def _numbers(self, name: str, raw: Any) -> NDArray[Any]:
        try:
            array = np.asarray(raw)
        except ValueError:
            raise self._refuse(name, (), "ragged", "Give all its rows the same length.") from None
        if np.ma.is_masked(raw):
            raise self._refuse(name, np.argwhere(raw.mask)[0], "masked", _MISSING_REMEDY)
        if array.dtype.kind in "biuf":
            return array
        if array.dtype.kind in "mM":  # In nanoseconds, these would pass for whole numbers.
            raise self._refuse(name, (), "made of dates or times", "Turn them into numbers, such as days.")
        items = np.asarray(raw, object)
        numbers = np.empty(items.shape)
        for index, item in np.ndenumerate(items):
            try:
                numbers[index] = _SPECIAL[item.lower()] if isinstance(item, str) else float(item)
            except (KeyError, TypeError, ValueError, OverflowError):
                if isinstance(item, str):
                    remedy = "Give a number, without quotes; code groups as 1, 2, 3."
                    raise self._refuse(name, index, f"the text {item[:40]!r}", remedy) from None
                found = "missing" if item is None else f"{item!r:.40}, not a number"
                raise self._refuse(name, index, found, _MISSING_REMEDY) from None
        return numbers

    def leaf(self, name: str, raw: Any, stan_type: Type, shape: Extents) -> NDArray[Any]:
        array = self._numbers(name, raw)
        # JSON loses the later extents of an empty array, and R writes a list of one as a number.
        if array.size == math.prod(shape) <= 1:
            array = array.reshape(shape)
        if array.shape != shape:
            remedy = "Transpose it." if array.shape[::-1] == shape else "Correct the values, or the size."
            cause = f"{name} has {_extents(array.shape)}, but {self.declared} asks for {_extents(shape)}."
            raise self.source.error(name, cause, remedy)
        array = array.astype(float)
        if stan_type.base != "int":
            return array
        is_int = (array == np.floor(array)) & (array >= -LARGEST_INT - 1) & (array <= LARGEST_INT)
        for index in np.argwhere(~is_int):
            remedy = f"Give a whole number, at most {LARGEST_INT}, or declare it as real."
            raise self._refuse(name, index.tolist(), show(array[tuple(index)]), remedy)
        return array.astype(np.int64)

    def parts(self, name: str, raw: Any, stan_type: Type) -> list[Any]:
        """The values for each leaf. A tuple is a Python tuple, or as in JSON a mapping from "1", "2", ..."""
        if not stan_type.parts:
            return [raw]
        if stan_type.dims:
            if not isinstance(raw, Sequence | np.ndarray) or isinstance(raw, str):
                raise self._refuse(name, (), "not a list", "Give a list of tuples.")
            rows = [self.parts(name, item, stan_type.array(-1)) for item in raw]
            return [[row[number] for row in rows] for number in range(len(leaf_types(stan_type)))]
        keys = [str(number + 1) for number in range(len(stan_type.parts))]
        items = [raw[key] for key in keys if key in raw] if isinstance(raw, Mapping) else raw
        if not isinstance(items, tuple | list) or not len(items) == len(raw) == len(keys):
            remedy = 'In JSON, write {"1": ..., "2": ...}.'
            raise self._refuse(name, (), f"not a tuple of {len(keys)}", remedy)
        pairs = zip(items, stan_type.parts, strict=True)
        return [leaf for item, part in pairs for leaf in self.parts(name, item, part)]


def leaf_arrays(
    source: Source, declaration: tree.Declaration, shapes: Sequence[Extents]
) -> list[NDArray[Any]]:
    name, stan_type, reader = (
        declaration.name,
        declaration.symbol.type,
        _DeclarationReader(source, declaration),
    )
    if name in source.values:
        raw = reader.parts(name, source.values[name], stan_type)
    elif not any(map(math.prod, shapes)):
        raw = [[]] * len(shapes)
    else:
        given = [each for each in source.values if isinstance(each, str)]
        listing = f"The names given are: {', '.join(given[:20])}."
        remedy = listing if given else "Give the data with --data or data=."
        cause = f"There is no value for {reader.declared}."
        raise InputError(cause, suggest(name, given, remedy), source.file or declaration.place.file)
    names = [leaf for leaf, _ in leaves_of(declaration.sized, name)]
    return [reader.leaf(*each) for each in zip(names, raw, leaf_types(stan_type), shapes, strict=True)]


def bind_data(syntax: tree.Program, source: Source) -> tuple[dict[tree.Symbol, Value], dict[str, Any]]:
    """The data block's variables; and the same as arrays, or for a tuple as it was given."""
    lowerer, used = BlockLowerer({}, Mode()), {}
    for declaration in syntax.declarations("data"):
        name, stan_type = declaration.name, declaration.symbol.type
        shapes = [tuple(map(value_of, shape)) for shape in lowerer.constant_shapes(declaration)]
        arrays = leaf_arrays(source, declaration, shapes)
        used[name] = source.values.get(name, []) if stan_type.parts else arrays[0]
        leaves = (known(array, leaf, name) for array, leaf in zip(arrays, leaf_types(stan_type), strict=True))
        lowerer.variables[declaration.symbol] = assembled(stan_type, leaves)
        with lowerer.code.captured() as checks:
            lowerer.check(declaration)
        try:
            evaluate(tuple(checks))
        except InputError as error:
            element = re.match(rf"{name}\[(\d+)", error.cause)
            cause = f"{error.cause.removesuffix('.')} (line {declaration.place.line} of the program)."
            raise source.error(name, cause, error.remedy, int(element[1]) - 1 if element else None) from None
    return lowerer.variables, used


def swappable(variables: Mapping[tree.Symbol, Value], arrays: Mapping[str, Any]) -> dict[tree.Symbol, Value]:
    """The variables in `arrays`, as data that the compiler cannot see. Transformed data must not use them."""
    return {
        symbol: stored_in(Buffer.swappable(arrays[symbol.name], symbol.name), value.type, value.shape)
        for symbol, value in variables.items()
        if symbol.name in arrays
    }


def transform_data(
    syntax: tree.Program, data: Mapping[tree.Symbol, Value], seed: int
) -> dict[tree.Symbol, Value]:
    """The data, and the variables of transformed data."""
    program = new_program()
    lowerer = BlockLowerer(data, Mode(stream=program.words))
    lowerer.may_fold = False  # All of it runs only once in any case.
    lowerer.checked_block(syntax, "transformed data")
    symbols = [declaration.symbol for declaration in syntax.declarations("transformed data")]
    stream = new_stream(seed, _TRANSFORMED_DATA)
    values = evaluate(lowerer.code.body, [lowerer.variables[symbol] for symbol in symbols], program, stream)
    return {**data, **dict(zip(symbols, values, strict=True))}
