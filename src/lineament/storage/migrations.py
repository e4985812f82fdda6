"""From the tree of an earlier format of model file to that of the next."""

from collections.abc import Callable
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

_RECORDS_OF_1 = {
    "Appearance": "PartsAAM",
    "Gate": "Verification",
    "Level": "PyramidLevel",
    "Parts": "PartsTexture",
    "Refinement": "PartsLevel",
    "Search": "LocalSearch",
    "Spread": "ErrorModel",
    "WholeObject": "HolisticAAM",
}
_FIELDS_OF_1 = {
    **dict.fromkeys(("Appearance", "Regression", "ResponseRegression"), {"spread": "errors"}),  # noqa: RUF024
    "Calibration": {"right": "success", "widening": "log_scale", "spread": "errors"},
    "Detector": {"gates": "verifications", "present": "presence"},
    "Gate": {"least": "threshold"},
    "Network": {"doubt_unit": "error_unit", "settled": "tolerance"},
    "Refinement": {"parts": "texture"},
}
_SYSTEM_OF_1 = {
    "hessian": "hessian",
    "prior": "shape_precision",
    "gain": "inverse",
    "temper": "texture_weight",
    "anchor": "anchor_precision",
}


def _from_format_1(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [_from_format_1(item, arrays) for item in value]
    if not isinstance(value, dict) or "record" not in value:
        return value
    kind, renamed = value["record"], _FIELDS_OF_1.get(value["record"], {})
    fields = {renamed.get(name, name): _from_format_1(item, arrays) for name, item in value["fields"].items()}
    if kind == "Refinement":
        fields["system"] = {
            "record": "NormalEquations",
            "fields": {new: fields.pop(old) for old, new in _SYSTEM_OF_1.items()},
        }
    if kind == "Model":
        fields["placement"]["fields"]["symmetric"] = fields["record"]["fields"]["mirrored"]
    if kind == "Sites":
        name = f"{(pairs := fields['pairs']['array'])}.fractions"
        arrays[name], fields["fractions"] = np.tile((0.5, 0.0), (len(arrays[pairs]), 1)), {"array": name}
    if kind == "Fitter":
        _upgrade_calibration(fields["calibration"]["fields"], fields["shape_model"]["fields"], arrays)
    if kind == "Parts":
        terms = fields.pop("terms")["array"]
        for name, rows in {"units": 0, "mean": 1, "jacobian": [2, 3], "match_weights": 4}.items():
            arrays[f"{terms}.{name}"], fields[name] = arrays[terms][np.array(rows)], {"array": f"{terms}.{name}"}
    return {"record": _RECORDS_OF_1.get(kind, kind), "fields": fields}


def _upgrade_calibration(fields: dict[str, Any], shape_model: dict[str, Any], arrays: Arrays) -> None:
    """Format 2 weighs three more diagnostics of a point, and has the common errors as loadings."""
    name = fields["log_scale"]["array"]
    arrays[name] = np.insert(arrays[name], -2, np.zeros(3))
    mean, modes = (arrays[shape_model[part]["array"]] for part in ("mean", "modes"))
    pose = [mean, mean[:, ::-1] * (-1, 1), np.ones_like(mean) * (1, 0), np.ones_like(mean) * (0, 1)]
    precision = arrays[fields["errors"]["fields"]["precision"]["array"]]
    basis = np.concatenate([pose, modes])[: len(precision)].reshape(len(precision), -1)
    loadings = np.linalg.solve(np.linalg.cholesky(precision), basis / np.linalg.norm(basis, axis=1, keepdims=True))
    arrays[f"{name}.shared"] = loadings.reshape(-1, len(mean), 2)
    arrays[f"{name}.knees"], fields["knees"] = np.full(len(mean), 100.0), {"array": f"{name}.knees"}  # none
    fields |= {"on_target": fields["success"], "shared": {"array": f"{name}.shared"}, "pin_gain": 0.6}


MIGRATIONS: dict[int, Callable[[Any, Arrays], Any]] = {1: _from_format_1}
"""By the format that each reads. A migration returns the new tree, and may add arrays."""
