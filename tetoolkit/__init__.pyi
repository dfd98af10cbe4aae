# The public API. Each name loads on first use, and "as" marks it as exported.
from . import datasets as datasets
from . import panels as panels
from . import plot as plot
from ._runtime.errors import DataWarning as DataWarning
from ._runtime.errors import InputError as InputError
from ._runtime.version import __version__ as __version__
from .data.diagnostics import check as check
from .data.preprocess import detrend as detrend
from .data.preprocess import difference as difference
from .data.preprocess import resample as resample
from .data.preprocess import select as select
from .data.symbols import symbolize as symbolize
from .estimators import Binning as Binning
from .estimators import Discrete as Discrete
from .estimators import Knn as Knn
from .estimators import Linear as Linear
from .evaluation.accuracy import estimator_accuracy as estimator_accuracy
from .evaluation.scoring import roc_curve as roc_curve
from .evaluation.scoring import score as score
from .evaluation.sweeps import stream_sweep as stream_sweep
from .evaluation.sweeps import sweep as sweep
from .io import load as load
from .io import save as save
from .measures.delay import delay_scan as delay_scan
from .measures.history import choose_history as choose_history
from .measures.normalized import entropy_terms as entropy_terms
from .measures.normalized import normalized_transfer_entropy as normalized_transfer_entropy
from .measures.surrogate_tests import (
    active_information_storage_test as active_information_storage_test,
)
from .measures.surrogate_tests import cmi_test as cmi_test
from .measures.surrogate_tests import mutual_information_test as mutual_information_test
from .measures.surrogate_tests import transfer_entropy_test as transfer_entropy_test
from .measures.values import active_information_storage as active_information_storage
from .measures.values import cmi as cmi
from .measures.values import mutual_information as mutual_information
from .measures.values import transfer_entropy as transfer_entropy
from .measures.windows import windowed_transfer_entropy as windowed_transfer_entropy
from .network.compare import compare_networks as compare_networks
from .network.graphs import centrality as centrality
from .network.graphs import link_table as link_table
from .network.graphs import to_networkx as to_networkx
from .network.inference import infer_network as infer_network
from .network.local_values import network_flow as network_flow
from .selectors import Criterion as Criterion
from .systems import simulate as simulate
