"""Wrote the files here, and their answers. They stand for a released format, so they are never written again."""

import json
from pathlib import Path

import regzoo as rz
from regzoo import priors

FOLDER = Path(__file__).parent


def penguins():
    table = rz.load_dataset("penguins").dropna().iloc[::3]
    return table.assign(tag=[f"tag {at % 100}" for at in range(len(table))], mass=table["body_mass_g"] / 1000)


def answers(fit):
    predicted = fit.predict(penguins().head(3))
    return {"coef": fit.coef.to_numpy().ravel()[:5].tolist(), "predicted": predicted.to_numpy().ravel().tolist()}


def fits():
    data, few = penguins(), {"draws": 20, "chains": 2, "seed": 0, "diagnose": False}
    grouped = rz.linear("mass ~ s(bill_length_mm, k=5) + (bill_depth_mm | species)", data)
    two_scales = {"bill_depth_mm": priors.Laplace(), "species": priors.Normal()}
    return {
        "groups_reml": rz.mle(grouped, reml=True),
        "groups_posterior": rz.sample(grouped, **few),
        "smooth_closed_form": rz.closed_form(rz.linear("mass ~ s(bill_length_mm, k=6)", data)),
        "weak_map": rz.map_estimate(rz.logistic("sex ~ mass * species", data)),
        "many_levels": rz.map_estimate(rz.ridge("mass ~ bill_depth_mm + tag", data), penalty=2),
        "lasso_map": rz.map_estimate(rz.lasso("mass ~ bill_depth_mm + species", data), penalty=3),
        "clustered": rz.mle(rz.linear("mass ~ bill_depth_mm", data), cluster="tag"),
        "two_scales": rz.sample(rz.linear("mass ~ bill_depth_mm + species", data, prior=two_scales), **few),
        "chosen_degree": rz.closed_form(rz.polynomial("mass ~ bill_length_mm", data, degree="auto")),
    }


if __name__ == "__main__":
    made = fits()
    for name, fit in made.items():
        rz.save(fit, FOLDER / f"{name}.nc", data=name == "groups_posterior")
    (FOLDER / "answers.json").write_text(json.dumps({name: answers(fit) for name, fit in made.items()}) + "\n")
