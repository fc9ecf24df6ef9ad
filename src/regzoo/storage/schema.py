"""Format 2: the records that a saved fit may hold, and their fields.

The names in quotes are the format, and never change. If a class is renamed, only its import changes. If an attribute
is renamed, its field becomes `written=attribute`. A field that is added needs a default in its class, which older
files then get.
"""

from dataclasses import dataclass, fields, is_dataclass
from typing import Any

from regzoo.inference.answers.path import Path
from regzoo.inference.mcmc.run import Unthinned
from regzoo.inference.optimize.mode import Mode
from regzoo.inference.results.closed_form import ClosedForm
from regzoo.inference.results.estimate import Approximation, Estimate
from regzoo.inference.results.posterior import Posterior
from regzoo.inference.results.thinned import ThinnedPosterior
from regzoo.inference.workflow.comparison import Comparison
from regzoo.models import likelihoods, priors
from regzoo.models.data.block import Block, Dropped
from regzoo.models.data.columns import Indexed
from regzoo.models.data.least_squares import Factor, NormalEquations
from regzoo.models.data.moments import IndexedMoments, Moments
from regzoo.models.data.rows import AbsentRows, Margins, MemoryRows
from regzoo.models.formula.additions import Grouping, Smoothing
from regzoo.models.formula.coding import Part
from regzoo.models.formula.encoder import Encoder
from regzoo.models.formula.expressions import Variable
from regzoo.models.formula.groups import Group
from regzoo.models.formula.parsing import Formula
from regzoo.models.formula.reader import Reader
from regzoo.models.formula.splines import Spline
from regzoo.models.likelihoods.censored import Censored
from regzoo.models.likelihoods.extra_zeros import ExtraZeros
from regzoo.models.likelihoods.varying_sigma import VaryingSigma
from regzoo.models.model import Model
from regzoo.models.terms import bases
from regzoo.models.terms.bases.base import Axes, Components
from regzoo.models.terms.coordinates import Coordinates
from regzoo.models.terms.effects import Grouped, Smooth
from regzoo.models.terms.factor import LevelAxes
from regzoo.models.terms.joint_coordinates import JointCoordinates
from regzoo.models.terms.predictor import Predictor
from regzoo.models.terms.rivals import Rivals
from regzoo.models.terms.term import Term

SAVEABLE = (Estimate, Approximation, ClosedForm, Posterior, Path, Comparison, Model)

_ESTIMATE = (
    "model kind mode penalties refined note shrunk shrinkage sandwich_root sandwich_dof interval_parameters "
    "held_out_error mean_squared_length log_likelihood=known_log_likelihood coupled_root"
)
_TERM = "name prior positions=index scale_name unit predictor"
_INTERNAL = {
    # Results
    "estimate": (Estimate, _ESTIMATE),
    "approximation": (Approximation, _ESTIMATE),
    "closed_form": (ClosedForm, "model"),
    "posterior": (Posterior, "model method theta parameters stats contradictions"),
    "thinned_posterior": (ThinnedPosterior, "model method theta parameters stats contradictions unthinned"),
    "unthinned": (Unthinned, "population parameters mean divergences"),
    "path": (Path, "model penalties theta"),
    "comparison": (Comparison, "model mle map closed_form laplace posterior reasons"),
    "mode": (Mode, "theta parameters curvature information"),
    "least_squares_root": (Factor, "root response"),
    "normal_equations": (NormalEquations, "gram origin moment total blocks"),
    # The model and its terms
    "model": (
        Model,
        "name encoder rows dropped moments predictor likelihood prior intercept_prior standardize selection rivals "
        "further_priors",
    ),
    "predictor": (Predictor, "coordinates terms width"),
    "term": (Term, _TERM),
    "group_term": (Grouped, f"{_TERM} label group factor slots columns to_effects"),
    "smooth_term": (Smooth, f"{_TERM} label straight"),
    "coordinates": (Coordinates, "basis axes intercept centre origin levels order splines hides_intercept"),
    "joint_coordinates": (JointCoordinates, "first names blocks redundant further units to_classes"),
    "axes": (Axes, "names to_features to_terms to_weights meaning components"),
    "level_axes": (LevelAxes, "names mixing kept scale owners redundant blocks to_features to_terms to_weights"),
    "components": (Components, "loadings variance"),
    "rivals": (Rivals, "basis gaps coef_variance"),
    "censored": (Censored, "base"),
    "extra_zeros": (ExtraZeros, "base"),
    "varying_sigma": (VaryingSigma, "base"),
    # From a table to numbers
    "encoder": (Encoder, "reader terms states outcomes indexed groups splines further"),
    "reader": (Reader, "formula binary=labelled missing kinds dates"),
    "formula": (Formula, "responses terms intercept extras swept text groups smooths further"),
    "variable": (Variable, "text is_column crossed"),
    "part": (Part, "variable names levels coding"),
    "grouping": (Grouping, "text by terms intercept correlated"),
    "smoothing": (Smoothing, "text x knots by period"),
    "group": (Group, "grouping multipliers labels cells"),
    "spline": (Spline, "smoothing knots heights by"),
    # The data
    "moments": (Moments, "count weight log_weight mean root indexed further"),
    "indexed_moments": (IndexedMoments, "totals gram cross"),
    "margins": (Margins, "count weight log_weight mean sd"),
    "dropped": (Dropped, "rows by_column"),
    "absent_rows": (AbsentRows, "fingerprint"),
    "rows": (MemoryRows, "block index"),
    "block": (Block, "x y weights offset trials dropped indexed fresh encoded censoring further to_classes"),
    "indexed_columns": (Indexed, "positions values size"),
}


@dataclass(frozen=True)
class Record:
    """`attributes` gives, for each written field, the attribute and keyword that `kind` has for it."""

    kind: Any
    attributes: dict[str, str]

    def build(self, written: dict[str, Any]) -> Any:
        own = {self.attributes[name]: value for name, value in written.items()}
        if self.kind is priors.Custom:
            return priors.Custom(own["family"], *own["args"], **own["kwargs"])
        return self.kind(**own)


def _records() -> dict[str, Record]:
    records = {
        name: Record(kind, {field.split("=")[0]: field.split("=")[-1] for field in listed.split()})
        for name, (kind, listed) in _INTERNAL.items()
    }
    # These are written as users call them: their names and keywords are public, and so as lasting as the format.
    for prefix, module in {"priors": priors, "likelihoods": likelihoods, "bases": bases}.items():
        for name in module.__all__:
            if is_dataclass(kind := getattr(module, name)):
                records[f"{prefix}.{name}"] = Record(kind, {own.name: own.name for own in fields(kind) if own.init})
    return records


RECORDS = _records()
