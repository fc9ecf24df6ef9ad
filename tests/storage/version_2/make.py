"""Writes the files that are missing here, and their answers. They stand for a release, so none is written again."""

import json
from pathlib import Path

import numpy as np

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
    data["size"], data["side"] = data["mass"].round(), np.where(data["mass"] > 5, "right", "none")
    data["extra"] = (data["bill_length_mm"] - 42).clip(0).round()
    return {
        "classes": rz.sample(rz.categorical("species ~ mass + (1 | island)", data), **few),
        "ordered": rz.sample(rz.ordinal("size ~ bill_depth_mm", data, link="probit"), **few),
        "extra_zeros": rz.sample(rz.poisson("extra ~ mass", data, zero="~ mass"), **few),
        "censored_sigma": rz.map_estimate(rz.linear("mass ~ bill_depth_mm", data, sigma="~ sex", censored="side")),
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
    saved = json.loads((FOLDER / "answers.json").read_text())
    for name, fit in fits().items():
        if name not in saved:
            rz.save(fit, FOLDER / f"{name}.nc", data=name in ("groups_posterior", "censored_sigma"))
            saved[name] = answers(fit)
    (FOLDER / "answers.json").write_text(json.dumps(saved) + "\n")
