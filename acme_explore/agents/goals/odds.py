"""The setting `her`: how often a drawn row gets its goal from each source."""

import enum
import math

from acme_explore.errors import InputError


class Source(enum.IntEnum):
    REAL = 0  # The goal that was pursued.
    FUTURE = 1  # What the same episode achieved then or later.
    ACTUAL = 2  # These three are any row's task goal, achieved goal and pursued goal.
    ACHIEVED = 3
    BEHAVIOURAL = 4


# The sources whose odds each mode lists. The real goal's are 1 unless it is among them.
_MODES = {
    "future": [Source.FUTURE],
    "futureactual": [Source.FUTURE, Source.ACTUAL],
    "futureachieved": [Source.FUTURE, Source.ACHIEVED],
    "rfaa": list(Source)[:4],
    "rfaab": list(Source),
}


def source_shares(her: str) -> tuple[float, ...]:
    """Returns a probability for each `Source`."""
    mode, *words = her.split("_")
    try:
        odds = {Source.REAL: 1.0} | dict(zip(_MODES[mode], map(float, words), strict=True))
        if not (min(odds.values()) >= 0 and 0 < (total := sum(odds.values())) < math.inf):
            raise ValueError
    except (KeyError, ValueError) as error:
        raise InputError(
            f"her={her} is not valid. Write future_F, futureactual_F_A, futureachieved_F_C, "
            "rfaa_R_F_A_C or rfaab_R_F_A_C_B, with odds for the letters: real, future, actual, "
            "achieved and behavioural goals. future_0 relabels nothing."
        ) from error
    return tuple(odds.get(source, 0.0) / total for source in Source)
