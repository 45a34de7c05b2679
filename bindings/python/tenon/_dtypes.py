from enum import StrEnum, auto


class DType(StrEnum):
    """Each is also the string that names it."""

    bool = auto()
    int8 = auto()
    int16 = auto()
    int32 = auto()
    int64 = auto()
    uint8 = auto()
    uint16 = auto()
    uint32 = auto()
    uint64 = auto()
    float16 = auto()
    bfloat16 = auto()
    float32 = auto()
    float64 = auto()
    float8_e4m3fn = auto()
    float8_e5m2 = auto()


DType.__module__ = "tenon"  # Pickles name it so.

NOT_IN_NUMPY = frozenset({DType.bfloat16, DType.float8_e4m3fn, DType.float8_e5m2})
