"""Frozen dataclasses of arrays that kernels take by reference.

numba passes a tuple of arrays as seven machine words for each, at every call. A bundle is one pointer, to a table of
its fields.
"""

import struct
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox
from numba.np.arrayobj import populate_array

_WORD = ir.IntType(64)
_WORDS_PER_FIELD = 3  # a number or an address, then an array's shape


class Bundle:
    """Fields are numbers, other bundles, and C-contiguous arrays of one or two dimensions."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @cached_property
    def _numba_type_(self) -> Any:
        kind: Any = type(self)
        return _bundle_type(kind, tuple(map(_describe, self.__getstate__().values())))

    @cached_property
    def address(self) -> int:
        words = [word for value in self.__getstate__().values() for word in (*_words(value), 0, 0)[:_WORDS_PER_FIELD]]
        return self.__dict__.setdefault("_table", np.array(words, np.int64)).ctypes.data

    def __getstate__(self) -> dict[str, Any]:
        """The fields alone, because a copy must not keep the original's addresses."""
        return {name: self.__dict__[name] for name in self.__dataclass_fields__}


def _words(value: Any) -> tuple[int, ...]:
    if isinstance(value, np.ndarray):
        if not value.flags.c_contiguous or value.ndim >= _WORDS_PER_FIELD:
            raise ValueError("a bundle takes only contiguous arrays of one or two dimensions")
        return value.ctypes.data, *value.shape
    if isinstance(value, float):
        return struct.unpack("q", struct.pack("d", value))
    return (value.address if isinstance(value, Bundle) else value,)


def _describe(value: Any) -> Any:
    return (type(value), value.dtype, value.ndim) if isinstance(value, np.ndarray) else typeof(value)


@cache
def _bundle_type(kind: Any, described: tuple[Any, ...]) -> Any:
    members = [typeof(np.empty((1,) * d[2], d[1]).view(d[0])) if isinstance(d, tuple) else d for d in described]
    return _BundleType(kind.__name__, tuple(zip(kind.__dataclass_fields__, members, strict=True)))


class _BundleType(types.Type):
    def __init__(self, name: str, members: tuple[tuple[str, Any], ...]) -> None:
        self.members = members
        super().__init__(name)

    @property
    def key(self) -> Any:
        return self.name, self.members

    def __hash__(self) -> int:
        return hash(self.name)  # hashing every member would dominate a small fit


register_model(_BundleType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORD.as_pointer()))


@unbox(_BundleType)
def _unbox(_: Any, bundle: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(bundle, "address")
    with c.builder.if_then(c.builder.icmp_unsigned("==", address, address.type(None)), likely=False):
        c.builder.ret(address)
    pointer = c.builder.inttoptr(c.pyapi.long_as_longlong(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _BundleType

    def generic_resolve(self, bundle: _BundleType, name: str) -> Any:  # type: ignore[override]
        return dict(bundle.members).get(name)


@lower_getattr_generic(_BundleType)
def _read_field(context: Any, builder: Any, bundle: _BundleType, table: Any, name: str) -> Any:
    kind = dict(bundle.members)[name]
    place = list(dict(bundle.members)).index(name)

    def word(offset: int) -> Any:
        value = builder.load(builder.gep(table, [_WORD(place * _WORDS_PER_FIELD + offset)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that it leaves inner loops
        return value

    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        shape = [word(1 + axis) for axis in range(kind.ndim)]
        size = _WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        strides = [*(builder.mul(size, length) for length in shape[1:]), size]
        populate_array(array, builder.inttoptr(word(0), array.data.type), shape, strides, size, None)
        return array._getvalue()
    if isinstance(kind, _BundleType):
        return builder.inttoptr(word(0), table.type)
    if kind == types.float64:
        return builder.bitcast(word(0), ir.DoubleType())
    return context.cast(builder, word(0), types.int64, kind)
