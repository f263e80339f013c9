"""The verdicts: faults of learning that a run's metrics show, each with a setting to try."""

import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from acme_explore.report.diagnosis import Diagnosis
from acme_explore.report.metrics import (
    LOWEST_HELD_SUCCESS,
    SOLVED_SUCCESS,
    Row,
    readable,
    success_figures,
)

_Q_MARGIN = 0.25  # Of the range of possible returns. Critics err by less than this.
_SMALLEST_Q_MARGIN = 1.0  # Untrained critics give values up to about this size.
# The mean bonus, as a multiple of the reward's size. Runs that learn end near the first.
_USUAL_BONUS, _VANISHED_BONUS, _DROWNING_BONUS, _OVERWHELMING_BONUS = 0.1, 0.01, 1.0, 10.0
_LOWEST_PRIOR_REACHED = 0.1
_SATURATED = 0.02  # Of the range of SUNRISE's backup weight.
_STANDARD_ERRORS = 2  # A smaller fall of success may be chance.


class Verdict(NamedTuple):
    """A fault. `name` is for programs, and the other fields are whole sentences."""

    name: str
    finding: str
    evidence: str
    advice: str


def find_verdicts(run: Diagnosis) -> list[Verdict]:
    """Returns the faults that a run shows at its latest step."""
    checks = [_no_reward, _impossible_q, _bonus_drowns, _bonus_vanished, _prior_unreached]
    checks.append(_backup_weight_saturated)
    found = [check(run) for check in checks if run.learns_from_rewards] + [_success_lost(run)]
    return [verdict for verdict in found if verdict]


def _no_reward(run: Diagnosis) -> Verdict | None:
    if not _saw_no_reward(run):
        return None
    steps, reward = _steps(run), max(run.rewards.values())
    if not run.has_bonus:
        advice = "Raise max_steps, or try a method with a novelty bonus, such as method=explore."
    elif _bonus_drowns(run) or _bonus_vanished(run):
        advice = "Correct coeff first, and then raise max_steps."
    elif run.reward_size and (run.bonus.last or 0) > 2 * _USUAL_BONUS * run.reward_size:
        advice = "Raise max_steps. The bonus is large enough."
    else:
        advice = f"Raise max_steps, or explore more with coeff={_coeff(run, 3)}."
    if _rewards_teach(run):
        evidence = f"Rewards varied, but none of {steps:,} steps was a success."
        return Verdict("no_reward", "The reward for success was never seen.", evidence, advice)
    evidence = f"Each of {steps:,} steps gave the same reward, {reward:g}."
    return Verdict("no_reward", "No reward was ever seen.", evidence, advice)


def _impossible_q(run: Diagnosis) -> Verdict | None:
    q, bonus = run.curve("learner", "q").last, run.recent_peak_bonus
    if q is None or bonus is None or not (possible := run.possible_returns(bonus)):
        return None
    margin = max(_Q_MARGIN * (possible.high - possible.low), _SMALLEST_Q_MARGIN)
    if possible.low - margin <= q <= possible.high + margin:
        return None
    settings = run.settings
    if settings["discount"] == 1:
        advice = "Set discount=0.99, since without discounting Q grows past every time limit."
    elif q > 0 and settings.get("num_min_qs") == 1 and settings["num_qs"] > 1:
        advice = "Set num_min_qs=2, or lower learning_rate."
    else:
        advice = f"Try learning_rate={min(settings['learning_rate'] / 3, 1e-3):.1g}, or lower tau."
    return Verdict(
        "impossible_q",
        "Q is beyond any possible return.",
        f"The mean Q is {readable(q)}, but the rewards seen{' and the bonus' * bool(bonus)} allow "
        f"discounted returns only from {readable(possible.low)} to {readable(possible.high)}.",
        advice,
    )


def _bonus_drowns(run: Diagnosis) -> Verdict | None:
    bonus, size = _trained_bonus(run), run.reward_size
    if not (bonus and size):
        return None
    finding, succeeds = "The bonus drowns the reward.", _succeeds(run)
    # A large bonus is harmless once the agent succeeds, and is wanted until it finds a reward.
    is_excused = succeeds or len(set(run.rewards.values())) == 1
    if bonus > size * (_OVERWHELMING_BONUS if is_excused else _DROWNING_BONUS):
        advice = f"Try coeff={_coeff(run, _USUAL_BONUS * size / bonus)}."
        return Verdict("bonus_drowns", finding, _bonus_beside_reward(bonus, size), advice)
    if run.settings.get("normalize_rewards"):  # A goal's reward then counts for ever.
        return None
    # The best reward may end the episode, and with it the bonus of all later steps.
    best = run.rewards.get("terminal_reward_max", -math.inf)
    going_on = run.possible_returns(bonus, ends=False)
    ending = best + run.settings.get("reward_shift", 0)
    if succeeds is not False or not going_on or best <= run.rewards["reward_max"]:
        return None
    if going_on.high <= max(ending + bonus, 0):
        return None
    evidence = (
        f"The best reward, {readable(ending)}, ends the episode, while going on for the bonus can "
        f"return {readable(going_on.high)}."
    )
    advice = f"Try reward_shift={0 - best:g}." if ending > 0 else f"Try coeff={_coeff(run, 0.3)}."
    return Verdict("bonus_drowns", finding, evidence, advice)


def _bonus_vanished(run: Diagnosis) -> Verdict | None:
    """A bonus is meant to fade once the agent earns rewards, so only an earlier end is a fault."""
    bonus, size = _trained_bonus(run), run.reward_size
    if bonus is None or not run.rewards or bonus >= (least := _VANISHED_BONUS * (size or 1)):
        return None
    never_mattered = run.bonus.values.max() < least
    if _succeeds(run) or not (_succeeds(run) is False or _saw_no_reward(run) or never_mattered):
        return None
    factor = max(_USUAL_BONUS * (size or 1) / bonus, 3) if bonus else 3
    advice = f"Try coeff={_coeff(run, factor)}"
    advice += ", or lower rnd_learning_rate." if "rnd_learning_rate" in run.settings else "."
    evidence = _bonus_beside_reward(bonus, size)
    return Verdict("bonus_vanished", "The bonus has vanished.", evidence, advice)


def _prior_unreached(run: Diagnosis) -> Verdict | None:
    reached = run.curve("learner", "prior_reached").last
    if reached is None or reached >= _LOWEST_PRIOR_REACHED:
        return None
    return Verdict(
        "prior_unreached",
        "The agent never reaches the prior data's states.",
        f"After {_steps(run):,} steps, {reached:.1%} of the sampled prior states lie within the "
        "range of the agent's own observations.",
        "Compare the ranges with `acme-explore data inspect SOURCE --env ENV`. If order or frame "
        "differ, set prior_observation_keys or prior_frame. Otherwise raise max_steps, or give a "
        "prior that begins where the agent does.",
    )


def _backup_weight_saturated(run: Diagnosis) -> Verdict | None:
    weights, temperature = (
        run.curve("learner", "backup_weight").values,
        run.settings.get("temperature"),
    )
    if not (temperature and len(weights) and "feedback_type" in run.settings):
        return None
    lowest, mean = 0.5 * (run.settings["feedback_type"] < 2), weights[len(weights) // 2 :].mean()
    if mean - lowest > _SATURATED * (1 - lowest):
        return None
    return Verdict(
        "backup_weight_saturated",
        "SUNRISE gives every backup its lowest weight, so the weighting does nothing.",
        f"The mean weight in the run's later half is {mean:.3f}, and the lowest is {lowest:g}.",
        f"The critics' disagreement grows with the rewards. Try temperature={temperature / 10:g}, "
        f"or reward_scale={run.settings['reward_scale'] / 10:g}.",
    )


def _success_lost(run: Diagnosis) -> Verdict | None:
    if success_figures(run.rows).held_step is not None:
        return None
    rows = [row for row in run.rows if row["source"] == "evaluation"]
    rows = [row for row in rows if row.get("success") is not None]
    rows.sort(key=lambda row: row["env_steps"])
    grouped = itertools.groupby(rows, lambda row: row["success"] >= LOWEST_HELD_SUCCESS)
    stretches = [list(stretch) for _, stretch in grouped]
    for before, after in reversed(list(itertools.pairwise(stretches))):
        best = max(reversed(before), key=lambda row: row["success"])
        lasts = after is stretches[-1]
        worst = after[-1] if lasts else min(after, key=lambda row: row["success"])
        halved = lasts and worst["success"] < best["success"] / 2
        if (best["success"] >= SOLVED_SUCCESS or halved) and _fell(before, after):
            evidence = f"Evaluation success was {_success_at(best)}, and {_success_at(worst)}."
            evidence += "" if lasts else f" The latest is {_success_at(rows[-1])}."
            keys = ["coeff"] * run.has_bonus + ["learning_rate"] * ("learning_rate" in run.settings)
            advice = f"Lower {' or '.join(keys) or 'the learning rates'}. "
            if run.settings.get("policy_tau") == 1:
                advice += "policy_tau=0.005 steadies the policy that acts. "
            if run.settings.get("keep_best"):
                advice += "The best policy is kept, and `export --best` gives it."
            else:
                advice += "Set keep_best=true, so that `export --best` gives the best policy."
            return Verdict("success_lost", "Success was reached and lost.", evidence, advice)
    return None


def _fell(before: Sequence[Row], after: Sequence[Row]) -> bool:
    """Whether success fell by more than chance explains, given the number of episodes."""
    counts = [[row.get("episodes", 20) for row in rows] for rows in (before, after)]
    high, low = (statistics.fmean(row["success"] for row in rows) for rows in (before, after))
    first, second = map(sum, counts)
    pooled = (first * high + second * low) / (first + second)
    variance = max(pooled * (1 - pooled), 0) * (1 / first + 1 / second)
    return high - low > _STANDARD_ERRORS * math.sqrt(variance)


def _saw_no_reward(run: Diagnosis) -> bool:
    successes = [*run.curve("episode", "success").values, *_evaluated(run)]
    if not run.rewards or any(successes) or run.curve("learner", "first_success_step").last:
        return False
    return bool(successes) or not _rewards_teach(run)


def _rewards_teach(run: Diagnosis) -> bool:
    """A constant reward other than 0 still teaches the agent to end episodes sooner or later."""
    values, terminates = set(run.rewards.values()), "terminal_reward_max" in run.rewards
    return len(values) > 1 or (values != {0} and terminates)


def _succeeds(run: Diagnosis) -> bool | None:
    """Whether the latest evaluation or the latest episodes mostly succeed, if that is reported."""
    episodes = run.curve("episode", "success").values
    latest = [*_evaluated(run)[-1:], *([episodes[-20:].mean()] if len(episodes) else [])]
    return bool(max(latest) >= LOWEST_HELD_SUCCESS) if latest else None


def _trained_bonus(run: Diagnosis) -> float | None:
    """Returns the latest mean bonus, unless its model had not trained by then."""
    if not (run.has_bonus and len(run.bonus.steps)):
        return None
    trained = (c.steps[0] for (_, key), c in run.curves.items() if key in ("rnd_loss", "curiosity"))
    return run.bonus.last if run.bonus.steps[-1] >= min(trained, default=math.inf) else None


def _bonus_beside_reward(bonus: float, size: float) -> str:
    return f"The mean bonus is {readable(bonus)}, and the reward's size is {readable(size)}."


def _coeff(run: Diagnosis, factor: float) -> str:
    """Returns `coeff` times a factor, rounded to one digit, or 1 if `coeff` is 0."""
    value = float(f"{run.settings.get('coeff', 1) * factor:.1g}")
    return f"{value or 1:g}"


def _evaluated(run: Diagnosis) -> list[float]:
    return run.curve("evaluation", "success").values.tolist()


def _steps(run: Diagnosis) -> int:
    return int(run.curve("learner", "env_steps").last or 0)


def _success_at(row: Row) -> str:
    return f"{row['success']:.0%} at step {row['env_steps']:,}"
