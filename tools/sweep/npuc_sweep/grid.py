"""The points of a sweep."""

import csv
import hashlib
import itertools
import json
import os
from dataclasses import dataclass


class SweepError(Exception):
    """Bad input, with a code in npuc's numbering."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"error[E{code}]: {message}")
        self.status = 2 if code == USAGE else 1


IO = 400001
USAGE = 400008


@dataclass(frozen=True)
class Axis:
    name: str
    values: tuple[str, ...]
    is_field: bool

    @staticmethod
    def parse(text: str, is_field: bool) -> "Axis":
        """From NAME=A,B,C. A value with a comma goes in double quotes."""
        name, _, listed = text.partition("=")
        values = tuple(dict.fromkeys(value.strip() for value in next(csv.reader([listed]), [])))
        if not name.strip(" -") or not values:
            raise SweepError(USAGE, f"{text!r} is not of the form NAME=A,B,C")
        return Axis(name.strip(" -"), values, is_field)

    def arguments(self, value: str) -> list[str]:
        """An empty value leaves the default."""
        if not value:
            return []
        if self.is_field:
            return [f"--set={self.name}={value}"]
        return [f"-{self.name}{value}" if len(self.name) == 1 else f"--{self.name}={value}"]


@dataclass(frozen=True)
class Point:
    model: str
    settings: dict[str, str]
    arguments: list[str]
    # It changes with all that could change the result, so that a resumed sweep reuses nothing stale.
    key: str


def stamp(path: str) -> tuple[int, int] | None:
    """The size and time of a file, or nothing if the text names none."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def points_of(models: list[str], axes: list[Axis], npuc: str) -> list[Point]:
    names = [axis.name for axis in axes]
    for name in names:
        if names.count(name) > 1:
            raise SweepError(USAGE, f"{name!r} is swept twice; list all its values at once")
    stamps = {
        text: stamp(text) for text in [npuc, *models, *(value for axis in axes for value in axis.values)]
    }
    points = []
    for model, *values in itertools.product(dict.fromkeys(models), *(axis.values for axis in axes)):
        if stamps[model] is None:
            raise SweepError(IO, f"cannot read the model {model!r}")
        arguments = [word for axis, value in zip(axes, values, strict=True) for word in axis.arguments(value)]
        files = sorted((text, stamps[text]) for text in {npuc, model, *values} if stamps[text])
        key = hashlib.sha256(json.dumps([model, sorted(arguments), files]).encode()).hexdigest()[:24]
        points.append(Point(model, dict(zip(names, values, strict=True)), arguments, key))
    return points
