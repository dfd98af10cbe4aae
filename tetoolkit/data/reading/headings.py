"""The headings that say what a column is. Each pattern matches a whole `key`."""

import re
from collections.abc import Hashable

from tetoolkit.data.time.stamps import SECONDS_PER_UNIT

_ID = "s?(id|n|no|nr|num|number|index|idx|name|code|label)?"
_UNIT = "|".join([*SECONDS_PER_UNIT, "years?|yrs?|months?|weeks?|samples|utc|gmt|local"])

YEAR = "year|yr|yy|yyyy|jahr|a[nñ]n?o|ann[eé]e|jaar"
#: Numbers under these headings can be a spreadsheet's days, or dates such as 20240131.
DATE = re.compile(r"(date|datum|fecha|yyyymm).*")
#: A column with such a heading is always a clock.
TIME = re.compile(
    rf"(time|date|(uhr)?zeit|datum|fecha|tiempo|tijd)(time|stamp|point)*s?(in)?({_UNIT})?"
)
#: A channel can have such a heading too, so the column is a clock only if it also advances.
LIKELY_TIME = re.compile(
    rf"(t|ts|elapsed|clock|epoch|unix)(in)?({_UNIT})?|(year|month|week|day|hour|minute|second)s?"
    rf"|{YEAR}|period|ms|secs?|millis|utc|m?jd|doy"
)
MENTIONS_TIME = re.compile(r".*(time|stamp|elapsed).*|(date|decimal).*")
#: The row index that a program saved with a table.
ROW_INDEX = re.compile(r"|index|unnamed\d*")
COUNTER = re.compile(rf"(sample|row|frame|beat|record|scan){_ID}|idx")
LIKELY_COUNTER = re.compile(rf"(step|trial|obs)?{_ID}")

TRIAL = re.compile(rf"(trial|epoch|subject|participant){_ID}")
CONDITION = re.compile(rf"cond(ition)?{_ID}")
#: These label trials only where each label's rows stand together.
LIKELY_TRIAL = re.compile(
    rf"(run|session|block|segment|sweep|realization|subj|patient|animal|cond|condition){_ID}|id"
)
#: Numbers under these headings name the channels of a long table.
SENSOR = re.compile(rf"(channel|sensor|station|gauge|site|electrode|node|roi|device){_ID}|id")


def key(heading: Hashable) -> str:
    """A heading in lower case, without blanks and punctuation: "Subject ID" is "subjectid"."""
    # A capital T is as often a temperature as a time.
    return "T" if heading == "T" else re.sub(r"[\W_]", "", str(heading).lower())


def is_called(heading: Hashable, *patterns: re.Pattern[str]) -> bool:
    """Whether a heading fits one of the patterns."""
    text = key(heading)
    return any(pattern.fullmatch(text) for pattern in patterns)
