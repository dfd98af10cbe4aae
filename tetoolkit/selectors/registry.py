"""The selectors that are known by name."""

from tetoolkit._runtime.errors import lookup
from tetoolkit._runtime.labels import from_label
from tetoolkit.selectors.base import Selector
from tetoolkit.selectors.baselines import Pairwise, Uniform
from tetoolkit.selectors.calibrated import Calibrated
from tetoolkit.selectors.criteria import Cmim, Criterion, Disr, FullCmi, La2, RelaxMrmrForm1
from tetoolkit.selectors.granger import Granger

SELECTORS: dict[str, Selector] = {
    selector.name: selector
    for selector in (
        Calibrated(),
        FullCmi(),
        Criterion(name="la1", beta=2, gamma=2, average=True),
        La2(name="la2", beta=1, gamma=1, delta=1, average=True),
        Criterion(name="mifs", beta=1),
        Criterion(name="jmi", beta=1, gamma=1, average=True),
        Cmim(),
        Criterion(name="mrmr", beta=1, average=True),
        Criterion(name="cife", beta=1, gamma=1),
        Disr(),
        RelaxMrmrForm1(name="relaxmrmr1", beta=1, gamma=1, delta=1, average=True),
        Criterion(name="relaxmrmr2", beta=1, gamma=1, delta=1, average=True),
        Granger(),
        Uniform(),
        Pairwise(),
    )
}


def as_selector(selector: str | Selector) -> Selector:
    """The selector itself, or the one of that name in any case: "mRMR" is "mrmr"."""
    if isinstance(selector, Selector):
        return selector
    if str(selector).endswith(")"):  # a result's label, such as "Calibrated(margin=0)"
        return from_label("selector", selector, {"calibrated": Calibrated, "criterion": Criterion})
    return lookup("selector", str(selector).lower(), SELECTORS)
