"""LLVM code for the vector operations that `simd` declares."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from popstruct_cli.kernels.jit import simd

Emit = Callable[..., Any]
Rule = Callable[..., tuple[Any, Emit] | None]


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.element).get_value_type(), vector.lanes))


def defines(function: Any, *patterns: Any) -> Callable[[Rule], Rule]:
    """Register a rule: from argument types that match `patterns` to the result type and a code generator."""

    def register(rule: Rule) -> Rule:
        @infer_global(function)
        class Typing(AbstractTemplate):
            prefer_literal = True

            def generic(self, arguments: Any, keywords: Any) -> Any:
                matches = len(arguments) == len(patterns) and all(map(isinstance, arguments, patterns))
                outcome = rule(*arguments) if matches else None
                return outcome and outcome[0](*arguments)

        @lower_builtin(function, *patterns)
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            outcome = rule(*signature.args)
            assert outcome
            return outcome[1](context, builder, *values)

        return rule

    return register


def _shuffle(builder: Any, vector: Any, lanes: Iterable[int], following: Any = None) -> Any:
    order = list(lanes)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, following or vector, mask)


def _broadcast(context: Any, builder: Any, value: Any, scalar: Any, vector: VectorType) -> Any:
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, scalar, vector.element), ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * vector.lanes)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector: VectorType) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        last = builder.add(index, index.type(vector.lanes * vector.element.bitwidth // array_type.dtype.bitwidth - 1))
        for end in index, last:
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [index]), context.get_value_type(vector).as_pointer())


def _call_llvm(builder: Any, name: str, result: Any, value: Any, *flags: Any) -> Any:
    kind = value.type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
    prototype = ir.FunctionType(result, [argument.type for argument in (value, *flags)])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, f"{name}.{suffix}"), [value, *flags])


@defines(simd.load, types.Array, types.Integer, VectorType)
@defines(simd.load, types.Array, types.Integer, types.IntegerLiteral)
def _load(array_type: Any, index_type: Any, lanes: Any) -> tuple[Any, Emit]:
    vector = VectorType(array_type.dtype, lanes.lanes if isinstance(lanes, VectorType) else lanes.literal_value)

    def emit(context: Any, builder: Any, array: Any, index: Any, _: Any) -> Any:
        index = context.cast(builder, index, index_type, types.intp)
        return builder.load(_address(context, builder, array_type, array, index, vector), align=1)

    return vector, emit


@defines(simd.store, types.Array, types.Integer, VectorType)
def _store(array_type: Any, index_type: Any, vector: VectorType) -> tuple[Any, Emit]:
    def emit(context: Any, builder: Any, array: Any, index: Any, value: Any) -> Any:
        index = context.cast(builder, index, index_type, types.intp)
        builder.store(value, _address(context, builder, array_type, array, index, vector), align=1)
        return context.get_dummy_value()

    return types.none, emit


@defines(simd.prefetch, types.Array, types.Integer)
def _prefetch(array_type: Any, _: Any) -> tuple[Any, Emit]:
    def emit(context: Any, builder: Any, array: Any, index: Any) -> Any:
        address = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
        read, second_level, data = map(ir.IntType(32), (0, 2, 1))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[read.type] * 3])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), read, second_level, data])
        return context.get_dummy_value()

    return types.none, emit


@defines(simd.splat, types.Number, types.NumberClass, types.IntegerLiteral)
def _splat(scalar: Any, dtype: Any, lanes: Any) -> tuple[Any, Emit]:
    vector = VectorType(dtype.dtype, lanes.literal_value)
    return vector, lambda context, builder, value, *_: _broadcast(context, builder, value, scalar, vector)


@defines(simd.reinterpret, VectorType, types.NumberClass)
def _reinterpret(source: VectorType, dtype: Any) -> tuple[Any, Emit]:
    vector = VectorType(dtype.dtype, source.lanes * source.element.bitwidth // dtype.dtype.bitwidth)
    return vector, lambda context, builder, value, _: builder.bitcast(value, context.get_value_type(vector))


@defines(simd.convert, VectorType, types.NumberClass)
def _convert(source: VectorType, dtype: Any) -> tuple[Any, Emit]:
    old, new = source.element, dtype.dtype
    vector, wider = VectorType(new, source.lanes), new.bitwidth > old.bitwidth
    if isinstance(old, types.Float):
        name = ("fpext" if wider else "fptrunc") if isinstance(new, types.Float) else "fptosi"
    elif isinstance(new, types.Float):
        name = "sitofp" if old.signed else "uitofp"
    else:
        name = ("sext" if old.signed else "zext") if wider else "trunc"
    return vector, lambda context, builder, value, _: getattr(builder, name)(value, context.get_value_type(vector))


@defines(simd.lanes, VectorType)
def _lanes(vector: VectorType) -> tuple[Any, Emit]:
    return types.int64, lambda context, *_: context.get_constant(types.int64, vector.lanes)


def _shuffled_twice(source: VectorType, orders: list[list[int]]) -> tuple[Any, Emit]:
    pair = types.UniTuple(VectorType(source.element, len(orders[0])), 2)

    def emit(context: Any, builder: Any, first: Any, second: Any = None) -> Any:
        return context.make_tuple(builder, pair, [_shuffle(builder, first, order, second) for order in orders])

    return pair, emit


@defines(simd.interleave, VectorType, VectorType)
def _interleave(source: VectorType, _: VectorType) -> tuple[Any, Emit]:
    size = 128 // source.element.bitwidth
    low = [lane - lane % size + lane % size // 2 + source.lanes * (lane % 2) for lane in range(source.lanes)]
    return _shuffled_twice(source, [low, [lane + size // 2 for lane in low]])


@defines(simd.halves, VectorType)
def _halves(source: VectorType) -> tuple[Any, Emit]:
    return _shuffled_twice(source, [list(range(source.lanes // 2)), list(range(source.lanes // 2, source.lanes))])


@defines(simd.total, VectorType)
def _total(vector: VectorType) -> tuple[Any, Emit]:
    def emit(context: Any, builder: Any, value: Any) -> Any:
        if isinstance(vector.element, types.Integer):
            return _call_llvm(builder, "llvm.vector.reduce.add", value.type.element, value)
        while half := value.type.count // 2:
            value = builder.fadd(_shuffle(builder, value, range(half)), _shuffle(builder, value, range(half, 2 * half)))
        return builder.extract_element(value, ir.IntType(32)(0))

    return vector.element, emit


@defines(simd.popcount, types.Type)
def _popcount(kind: Any) -> tuple[Any, Emit]:
    return types.unliteral(kind), lambda _, builder, value: _call_llvm(builder, "llvm.ctpop", value.type, value)


@defines(simd.trailing_zeros, types.Type)
def _trailing_zeros(kind: Any) -> tuple[Any, Emit]:
    def emit(context: Any, builder: Any, value: Any) -> Any:
        return _call_llvm(builder, "llvm.cttz", value.type, value, cgutils.false_bit)

    return types.unliteral(kind), emit


@defines(simd.pair_dot, VectorType, VectorType)
def _pair_dot(source: VectorType, _: VectorType) -> tuple[Any, Emit]:
    def emit(context: Any, builder: Any, left: Any, right: Any) -> Any:
        wide = ir.VectorType(ir.IntType(32), source.lanes)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        return builder.add(*(_shuffle(builder, products, range(first, source.lanes, 2)) for first in (0, 1)))

    return VectorType(types.int32, source.lanes // 2), emit


@defines(operator.invert, VectorType)
def _invert(vector: VectorType) -> tuple[Any, Emit]:
    return vector, lambda context, builder, value: builder.not_(value)


def _define_operator(name: str, instruction: str) -> None:
    def rule(left: VectorType, right: Any) -> tuple[Any, Emit] | None:
        def emit(context: Any, builder: Any, first: Any, second: Any) -> Any:
            if right != left:
                second = _broadcast(context, builder, second, right, left)
            if isinstance(left.element, types.Float):
                return getattr(builder, f"f{instruction}")(first, second)
            return getattr(builder, "ashr" if name == "rshift" and left.element.signed else instruction)(first, second)

        return (left, emit) if right == left or isinstance(right, types.Number) else None

    for function in getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"):
        defines(function, VectorType, types.Type)(rule)


INSTRUCTIONS = {"add": "add", "sub": "sub", "mul": "mul", "and": "and_", "or": "or_", "xor": "xor"}
for _name, _instruction in (INSTRUCTIONS | {"lshift": "shl", "rshift": "lshr"}).items():
    _define_operator(_name, _instruction)
