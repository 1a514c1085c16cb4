"""A worker computes the artefacts of editing."""

from collections.abc import Sequence
from itertools import groupby

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.backbone import Backbone
from knowsweep.task import Items
from knowsweep_editing.covariance.linalg import eigenbasis
from knowsweep_editing.covariance.moments import covariances
from knowsweep_editing.covariance.samples import sample
from knowsweep_editing.covariance.specs import SampleSpec
from knowsweep_editing.data.cases import Case
from knowsweep_editing.editors.common.sentences import demonstrations
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.mend.meta_training import meta_train
from knowsweep_editing.editors.mend.spec import MendSpec
from knowsweep_editing.editors.none import Unedited
from knowsweep_editing.editors.scoped.classifier import learn_scope
from knowsweep_editing.evaluation.scoring import Scorer
from knowsweep_editing.tracing.spec import TraceSpec
from knowsweep_editing.tracing.tracer import trace
from knowsweep_editing.trials.shards import BaselineSpec


def prepare(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    match artefacts[0].kind:
        case "trace":
            return trace(backbone, [TraceSpec.parse(artefact.spec) for artefact in artefacts])
        case "sample":
            return [sample(backbone, SampleSpec.parse(artefact.spec)) for artefact in artefacts]
        case "covariance":
            return covariances(backbone, artefacts, items)
        case "mend":
            return [meta_train(backbone, MendSpec.parse(artefact.spec)) for artefact in artefacts]
        case "eigenbasis":
            return [eigenbasis(backbone, items[artefact.needs[0].key]) for artefact in artefacts]
        case "scope":
            return [learn_scope(backbone, artefact) for artefact in artefacts]
        case "demonstrations":
            return [demonstrations(backbone, artefact) for artefact in artefacts]
    specs = [BaselineSpec.parse(artefact.spec) for artefact in artefacts]
    return [
        item
        for (setup, metrics), alike in groupby(specs, lambda spec: (spec.setup, spec.metrics))
        for item in _baselines(Scorer(Workbench(backbone, setup, {}), metrics), [spec.case for spec in alike])
    ]


def _baselines(scorer: Scorer, cases: Sequence[Case]) -> list[Item]:
    limit = scorer.bench.backbone.max_positions
    if too_long := [case.id for case in cases if scorer.longest_row(case) > limit]:
        raise InputError(f"Too long for the backbone's {limit} positions: cases {', '.join(too_long)}.")
    observations = scorer.observe_through(Unedited(), cases)
    if not all(observation.finite for observation in observations):
        raise InputError("The unedited backbone gives NaN or infinite logits. Try a wider backbone.dtype.")
    return [Item(observation.model_dump()) for observation in observations]
