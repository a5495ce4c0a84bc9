# The one list of public names. Type checkers read it, and so does __init__.py when it is imported.
# "name as name" is how a stub exports a name.

from . import metrics as metrics
from .models.anchored import AnchoredClassifier as AnchoredClassifier
from .models.ensemble import ApproximatingEnsemble as ApproximatingEnsemble
from .models.holding import hold_scores as hold_scores
from .models.loss import dct_loss as dct_loss
from .models.mlp import DropoutMLPClassifier as DropoutMLPClassifier
from .models.stable import StableClassifier as StableClassifier
from .questions.audit import audit as audit
from .questions.audit_predictions import audit_predictions as audit_predictions
from .questions.compare import compare as compare
from .questions.diagnose import diagnose as diagnose
from .questions.update import audit_update as audit_update
from .results.loading import load as load

__version__: str
