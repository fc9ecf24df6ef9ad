"""Rewriting a document of format 1, which release 0.1.0 wrote, as one of format 2.

Nothing is fitted or assembled again, so an old fit keeps the priors and the coordinates that it had.
"""

from typing import Any

import numpy as np

from regzoo.models.types import Array

type Fields = dict[str, Any]

# Priors, likelihoods and bases have the same names in both formats.
_RECORDS = {
    "AbsentRows": "absent_rows",
    "Approximation": "approximation",
    "Axes": "axes",
    "Block": "block",
    "ClosedForm": "closed_form",
    "Comparison": "comparison",
    "Components": "components",
    "Coordinates": "coordinates",
    "Dropped": "dropped",
    "Encoder": "encoder",
    "Estimate": "estimate",
    "Factor": "least_squares_root",
    "Formula": "formula",
    "Group": "term",
    "MemoryRows": "rows",
    "Mode": "mode",
    "Model": "model",
    "Moments": "moments",
    "Part": "part",
    "Path": "path",
    "Posterior": "posterior",
    "Reader": "reader",
    "Variable": "variable",
}
_RENAMED_FIELDS = {("Group", "index"): "positions", ("Mode", "given"): "parameters"}


def migrate(objects: list[dict[str, Any]], arrays: list[Array]) -> tuple[dict[str, Any], list[Array]]:
    migration = _Migration(objects, arrays)
    for record in list(migration.records):
        fields = record["fields"]
        match record["type"]:
            case "least_squares_root":
                del fields["rows"]
            case "model":
                migration.gather_predictor(fields)
            case "posterior":
                migration.add_axis_of_targets(fields)
            case "estimate" | "approximation":
                migration.split_covariance(fields)
    return {"result": {"record": len(objects) - 1}, "records": migration.records}, migration.arrays


class _Migration:
    def __init__(self, objects: list[dict[str, Any]], arrays: list[Array]) -> None:
        self.arrays = list(arrays)
        self.records: list[dict[str, Any]] = []
        for entry in objects:
            name = entry["class"]
            fields = {_RENAMED_FIELDS.get((name, own), own): _node(node) for own, node in entry["fields"].items()}
            self.records.append({"type": _RECORDS.get(name, name), "fields": fields})

    def _follow(self, fields: Fields, *names: str) -> Fields:
        for name in names:
            fields = self.records[fields[name]["record"]]["fields"]
        return fields

    def _stored(self, array: Array) -> dict[str, int]:
        self.arrays.append(array)
        return {"array": len(self.arrays) - 1}

    def gather_predictor(self, model: Fields) -> None:
        """A model had at most one learned scale, called `scale`, which is a term's default."""
        width = len(self._follow(model, "encoder", "reader", "formula")["responses"]["tuple"])
        predictor = {"coordinates": model.pop("coordinates"), "terms": model.pop("groups"), "width": width}
        self.records.append({"type": "predictor", "fields": predictor})
        model["predictor"] = {"record": len(self.records) - 1}

    def add_axis_of_targets(self, posterior: Fields) -> None:
        theta = self.arrays[posterior["theta"]["array"]]
        if theta.ndim == 3:
            posterior["theta"] = self._stored(theta[:, :, None, :])

    def split_covariance(self, estimate: Fields) -> None:
        """The noise of several targets was one matrix. It is now sigma, and correlations if they are learned."""
        parameters = self._follow(estimate, "mode")["parameters"]["dict"]
        if "cov" not in parameters:
            return
        cov = self.arrays[parameters.pop("cov")["array"]]
        sigma = np.sqrt(np.diagonal(cov))
        form = self._follow(estimate, "model", "likelihood")["covariance"]
        parameters["sigma"] = float(sigma[0]) if form == "isotropic" else self._stored(sigma)
        if form == "full":
            first, second = np.triu_indices(len(cov), 1)
            scale = np.where(sigma > 0, sigma, 1.0)
            parameters["corr"] = self._stored(cov[first, second] / scale[first] / scale[second])


def _node(node: Any) -> Any:
    match node:
        case list():
            return [_node(item) for item in node]
        case {"object": at}:
            return {"record": at}
        case {"dict": items}:
            return {"dict": {key: _node(item) for key, item in items.items()}}
        case {"index": labels, "name": name}:
            return {"index": {"dict": _index(labels, name)}}
        case dict():
            return {key: _node(item) for key, item in node.items()}
    return node


def _index(labels: Any, name: str | None) -> Fields:
    match labels:
        case {"tuple": columns}:
            return {"columns": _node(columns), "names": [column["name"] for column in columns]}
        case {"dict": {"ticks": ticks, "unit": unit, "zone": zone}}:
            times = {"ticks": ticks, "dtype": f"datetime64[{unit}]", "frequency": None}
            return times | {"zone": zone and _zone(zone), "names": [name]}
        case {"array": _}:
            return {"numbers": labels, "names": [name]}
    return {"labels": labels, "dtype": None, "names": [name]}


def _zone(printed: str) -> str:
    """Zones were written as they print, which for dateutil's is no name that pandas knows."""
    if printed.startswith("tzfile("):
        return "dateutil/" + printed.removeprefix("tzfile('").removesuffix("')").rpartition("zoneinfo/")[2]
    return "UTC" if printed.startswith(("tzutc(", "tzoffset(", "pytz.")) else printed
