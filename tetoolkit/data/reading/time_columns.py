"""Which columns of a table are its clock."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tetoolkit._runtime.errors import InputError
from tetoolkit.data.reading import calendar, headings
from tetoolkit.data.reading.headings import is_called, key
from tetoolkit.data.time import stamps as spelling
from tetoolkit.data.time.stamps import SECONDS_PER_UNIT, STAMP, Stamps, first_text

_FEWEST_STEPS = 10  # that show a column to be a clock, where its heading does not
_FALLING = "falls from row to row", ", with the newest row first"


@dataclass(frozen=True)
class TimeColumns:
    """The search for a clock among the ``columns`` that have no role yet."""

    columns: dict[Hashable, pd.Series]
    groups: np.ndarray  # the trial of each row, as a number
    read: Callable[[pd.Series, str], Stamps]  # a column, with a hint at its unit

    def find(self, chosen: Hashable | None, index: Hashable | None) -> tuple[Stamps | None, list]:
        """The stamps, and the columns that make or repeat them. The first is the main one.

        ``chosen`` is the user's choice, and ``index`` the column that was a DataFrame's index.
        """
        dated = {n: d for n in self.columns if (d := self._as_dates(n)) is not None}
        counters = [n for n in self.columns if n not in dated and self._is_counter(n)]
        others = [n for n in self.columns if n not in dated and n not in counters]
        named = [n for n in others if self._is_named_clock(n, index)]
        named.sort(key=lambda n: (not self._advances(n), not is_called(n, headings.TIME)))
        ramps = []
        if chosen is None:  # from the surest kind of clock to the least sure
            candidates = sorted(dated, key=lambda n: _is_time_of_day(dated[n]))[:1]
            years = [n for n in others if calendar.as_part(self.columns[n], "year") is not None]
            candidates += [n for n in years if self._joined(n, {})[1][1:]] + named
            ramps = [] if candidates else self._leading_ramps(others, counters)
            candidates = candidates or ramps or counters[:1]
        else:
            candidates = [chosen]
        if not candidates:
            return None, []
        stamps, used = self._joined(candidates[0], dated)
        if self.repeats(stamps.values):  # such as the day of a session, beside its seconds
            finer = [n for n in candidates[1:] if n not in used and self._is_monotonic(n)]
            stamps, used = self._joined(finer[0], dated) if finer else (stamps, used)
        if chosen is None and stamps.values.dtype.kind in "iuf":
            self._refuse_doubtful(used[0], self.steps(stamps.values), index)
        for name in counters:
            if name not in used and name != index:
                self._refuse_uneven_counter(name)
        copies = [n for n in others if n not in used and self._repeats_clock(n, stamps)]
        copies += [n for n in dated if not _is_time_of_day(dated[n]) or is_called(n, headings.TIME)]
        return stamps, list(dict.fromkeys([*used, *copies, *counters, *ramps]))

    def _refuse_doubtful(self, name: Hashable, steps: np.ndarray, index: Hashable | None) -> None:
        """Ask where the heading of a falling or an irregular column leaves room for doubt."""
        if is_called(name, headings.TIME) or not len(steps):
            return
        if steps.any() and steps.max() <= 0 and not is_called(name, headings.LIKELY_TIME):
            raise _ask(name, *_FALLING)
        is_amount = is_called(name, headings.MENTIONS_TIME) or key(name) in SECONDS_PER_UNIT
        low, high = np.quantile(steps, [0.1, 0.8])
        if is_amount and name != index and steps.min() > 0 and high > 3 * low:
            raise _ask(name, "rises in irregular steps")

    def _refuse_uneven_counter(self, name: Hashable) -> None:
        """Ask before a column such as a share "Index" is set aside as numbering the rows."""
        if name == "index" or not key(name) or key(name).startswith("unnamed"):
            return  # programs give a saved row index these headings, and it may be in any order
        steps = self._column_steps(name)
        if len(steps) >= _FEWEST_STEPS and np.mean(np.abs(steps - np.median(steps)) <= 1) < 0.7:
            raise InputError(
                f"The column {name!r} is called like a row number, but changes in uneven steps. "
                "List the columns to read in channels=, with it if it is a channel."
            )

    def steps(self, values: np.ndarray) -> np.ndarray:
        """The changes from row to row within each trial."""
        groups = self.groups[: len(values)]
        if not groups.any():
            return np.diff(values).astype(float, copy=False)
        order = np.argsort(groups, kind="stable")
        return np.diff(values[order])[np.diff(groups[order]) == 0].astype(float)

    def repeats(self, *keys: np.ndarray) -> float:
        """The share of the rows whose ``keys`` their trial has had before."""
        if len(keys) == 1 and (keys[0][1:] > keys[0][:-1]).all():
            return 0.0
        return float(pd.MultiIndex.from_arrays([self.groups, *keys]).duplicated().mean())

    def _numbers(self, name: Hashable, n_rows: int | None = None) -> np.ndarray:
        """A column as numbers, with NaN for text."""
        values = self.columns[name].array[:n_rows]
        if values.dtype.kind not in "iuf":
            values = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce")
        return values.to_numpy(np.float64, na_value=np.nan)

    def _column_steps(self, name: Hashable, n_rows: int | None = None) -> np.ndarray:
        steps = self.steps(self._numbers(name, n_rows))
        return steps[~np.isnan(steps)]

    def _is_monotonic(self, name: Hashable) -> bool:
        """Whether a column runs one way. A few rows may be logged twice."""
        for n_rows in (100, None):  # the first rows rule out most channels
            steps = self._column_steps(name, n_rows)
            if ((steps > 0).any() and (steps < 0).any()) or 4 * (steps == 0).sum() > len(steps):
                return False
        return len(steps) > 1

    def _advances(self, name: Hashable) -> bool:
        """Whether a column runs one way, though it may start again or repeat its values."""
        if self._is_monotonic(name):
            return True
        signs = np.sign(np.diff(pd.Series(self._numbers(name)).dropna().unique()))
        return len(signs) >= _FEWEST_STEPS and abs(signs.mean()) > 0.8

    def _as_dates(self, name: Hashable) -> pd.Series | None:
        column = self.columns[name]
        if column.dtype.kind in "iuf":
            return spelling.numbered_dates(column, is_called(name, headings.DATE))
        is_dated = column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype)
        return column if is_dated or STAMP.match(first_text(column)) else None

    def _is_counter(self, name: Hashable) -> bool:
        if not is_called(name, headings.ROW_INDEX, headings.COUNTER, headings.LIKELY_COUNTER):
            return False
        if (self._numbers(name) % 1 != 0).any():
            return False
        if is_called(name, headings.ROW_INDEX, headings.COUNTER):
            is_index = is_called(name, headings.ROW_INDEX) and self.columns[name].is_unique
            return is_index or self._advances(name)
        return self._is_monotonic(name) and np.mean(np.abs(self._column_steps(name)) == 1) > 0.9

    def _is_named_clock(self, name: Hashable, index: Hashable | None) -> bool:
        if is_called(name, headings.TIME):
            return bool(self.columns[name].notna().any())
        if name == index:
            return self.columns[name].dtype.kind in "iuf"
        patterns = headings.LIKELY_TIME, headings.MENTIONS_TIME, headings.ROW_INDEX
        return is_called(name, *patterns) and self._advances(name)

    def _leading_ramps(self, names: list[Hashable], counters: list[Hashable]) -> list[Hashable]:
        """The leading columns that rise in equal steps. Those that nearly do are asked about."""
        for name in names:
            column = self.columns[name]
            is_text = column.dtype.kind == "O" and np.isnan(self._numbers(name, 100)).all()
            if is_text and len(column) > _FEWEST_STEPS and column.is_unique:
                digits = column.astype(str).str.findall(r"\d+").map(lambda d: tuple(map(int, d)))
                if digits.map(bool).all() and not digits.is_monotonic_increasing:
                    raise _ask(name, "labels each row, and not in rising order", ", as dates")
        ramps = [n for n in names if self.columns[n].dtype.kind in "iuf" and self._is_monotonic(n)]
        if len(ramps) == len(names):  # every column rises, so rising marks none of them as a clock
            return []
        found: list[Hashable] = []
        for name in ramps:
            steps, has_name = self._column_steps(name), isinstance(name, str)
            if len(steps) < _FEWEST_STEPS:
                continue
            ratios = steps / np.median(steps)
            is_even, is_steady = (np.mean(np.abs(ratios - 1) < d) >= 0.9 for d in (0.01, 0.55))
            # A clock's jitter does not add up, and a growing quantity's changes do.
            keeps_time = np.ptp(np.cumsum(steps / steps.mean() - 1)) < 1 < len(steps) / 50
            follows_counts = all((self._column_steps(n) == 1).all() for n in found)
            leads = name == names[len(found)] and follows_counts
            is_unnamed_first = leads and not (has_name or counters or found)
            if leads and (is_even or (keeps_time and not has_name)):
                found.insert(0, name)
            elif steps.sum() < 0:
                raise _ask(name, *_FALLING)
            elif (keeps_time and not is_even) or (is_steady and is_unnamed_first):
                raise _ask(name, "rises as steadily as a clock")
            elif spelling.unix_unit(self._numbers(name)):
                raise _ask(name, "resembles Unix time")
        return found

    def _joined(self, name: Hashable, dated: dict[Hashable, pd.Series]) -> tuple[Stamps, list]:
        """The stamps in ``name``, with finer parts of the date from other columns."""
        stamps = self.read(dated.get(name, self.columns[name]), "")
        dates, day = stamps.values, np.timedelta64(1, "D")
        if dates.dtype.kind == "M" and (dates == dates.astype("M8[D]")).all():
            for other, column in dated.items():
                if _is_time_of_day(column) and (
                    is_called(other, headings.TIME) or self.repeats(dates)
                ):
                    # Reading adds a day at each midnight, which the dates already count, so whole
                    # days are dropped. Only 24:00 keeps its day, because it ends the date's own.
                    is_late = column.astype(str).str.strip().str.startswith("24:").to_numpy()
                    times = self.read(column, "hh:mm").values % day + is_late * day
                    return Stamps(dates + times), [name, other]
            part = "day"
        elif name in dated or (years := calendar.as_part(self.columns[name], "year")) is None:
            return stamps, [name]
        else:
            since_1970 = spelling.full_years(years).to_numpy(int) - 1970
            dates, part = since_1970.astype("M8[Y]").astype("M8[s]"), "year"
        dates, finer = calendar.refined(dates, part, self.columns, self.repeats)
        return Stamps(dates) if finer else stamps, [name, *finer]

    def _repeats_clock(self, name: Hashable, stamps: Stamps) -> bool:
        """Whether a column is a part of the dates, or is called a clock and keeps in step."""
        is_dated = stamps.values.dtype.kind == "M"
        if is_dated and calendar.is_part_of(self.columns[name], pd.DatetimeIndex(stamps.values)):
            return True
        if not is_called(name, headings.TIME, headings.LIKELY_TIME, headings.MENTIONS_TIME):
            return False
        own, clock = self.steps(self._numbers(name)), self.steps(stamps.values)
        ratios = own[clock != 0] / clock[clock != 0]
        usual = np.median(ratios) if len(ratios) else 0
        return bool(usual and np.mean(np.abs(ratios / usual - 1) < 0.1) >= 0.9)


def _is_time_of_day(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or ":" in first_text(column)[:3]


def _ask(name: Hashable, sign: str, how: str = "") -> InputError:
    return InputError(
        f"The column {name!r} {sign}. If it is the time{how}, load the data with time={name!r}; "
        "if the rows are in order and there is no clock, with time=False."
    )
