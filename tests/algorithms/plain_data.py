"""What lets one piece of code save any model."""

import dataclasses
import enum
from datetime import datetime

import numpy as np


def assert_plain_data(value):
    if dataclasses.is_dataclass(value):
        assert value.__dataclass_params__.frozen, type(value)
        value = tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if isinstance(value, tuple):
        assert type(value) is tuple
        for each in value:
            assert_plain_data(each)
    elif isinstance(value, np.ndarray):
        assert value.dtype.kind in "biuf"
    else:
        assert isinstance(value, str | int | float | datetime | enum.Enum | None), type(value)
