"""Results as pandas data frames. Only here is pandas imported, and only when one is asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lineament.errors import LineamentError
from lineament.measuring.specimens import specimens_of


def to_dataframe(results: object, *, long: bool = False) -> Any:
    """Measurements, a data set, or any fits, results of `fit_images` or frames of `track`, with their CSV's columns.

    With `long`, points have a row each, with `point`, `name`, `x` and `y`.
    """
    if hasattr(results, "to_dataframe"):
        return results.to_dataframe(long=long)
    specimens = specimens_of(results)
    points, (objects, count, _) = specimens.points, specimens.points.shape
    first = specimens.places()
    if specimens.rows[0].fit:
        first |= {name: specimens.column(name) for name in ("status", "confidence")}
    last = {name: specimens.column(name).astype(float) for name in ("mirrored", "scale")}
    last = {name: values for name, values in last.items() if np.isfinite(values).any()}
    if long:
        first, last = ({name: values.repeat(count) for name, values in part.items()} for part in (first, last))
        middle = {
            "point": np.tile(np.arange(count), objects),
            "name": np.tile(specimens.names or [""] * count, objects),
        }
        middle |= {"x": points[..., 0].ravel(), "y": points[..., 1].ravel()}
    else:
        middle = {f"{axis}_{i}": points[:, i, j] for i in range(count) for j, axis in enumerate("xy")}
    return dataframe(first | middle | last)


def dataframe(columns: Mapping[str, np.ndarray]) -> Any:
    try:
        import pandas
    except ImportError:
        raise LineamentError("a data frame takes pandas: install it with `pip install pandas`") from None
    return pandas.DataFrame(columns)
