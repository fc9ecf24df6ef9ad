"""Redraw the pictures in this folder: `uv run python docs/images/make.py`."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

import regzoo as rz


def save(figure: Figure, name: str) -> None:
    path = Path(__file__).with_name(name)
    figure.savefig(path, dpi=130)
    # A palette makes the file much smaller.
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)


def main() -> None:
    plt.switch_backend("agg")
    diabetes = rz.load_dataset("diabetes")
    lasso = rz.compare(rz.lasso("progression ~ .", diabetes), seed=1)
    save(rz.plots.coefficients(lasso, ["age", "sex", "bmi", "bp", "s1", "s2", "s4", "s5"]), "answers.png")
    small = rz.lasso("progression ~ bmi + bp", diabetes.head(100))
    save(rz.plots.contours(small, penalty=1800), "contours.png")

    figure, (left, right) = plt.subplots(1, 2, figsize=(11.5, 4.2), layout="constrained")
    rz.plots.fit(lasso, "bmi", ax=left)
    rz.plots.path(lasso, ax=right)
    save(figure, "fit-and-path.png")


if __name__ == "__main__":
    main()
