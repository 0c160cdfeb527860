"""A Fargate fleet minute by minute, under the module's alarms and on metrics that come late.

It follows CloudWatch's guides to metric math and to missing data, and Application Auto Scaling's to step scaling.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from deployment import Resources

# An alarm fetches more minutes than it judges, and takes the latest that have a value.
SPARE_MINUTES = 3
# SQS's counts lag by up to a minute. The workers then need three looks, 15 s apart, and ECS about as long to stop them.
WORKERS_STOP_SECONDS = 60 + 3 * 15 + 15


class Series(dict[int, float]):
    """Values by minute. Where only one of two series has a value, the other's counts as 0."""

    def combine(self, other: Any, how: Callable[[float, float], float]) -> "Series":
        if isinstance(other, Series):
            return Series({at: how(self.get(at, 0), other.get(at, 0)) for at in self.keys() | other.keys()})
        return Series({at: how(value, other) for at, value in self.items()})

    def __add__(self, other: Any) -> "Series":
        return self.combine(other, operator.add)

    def __rmul__(self, other: Any) -> "Series":
        return self.combine(other, operator.mul)

    def __gt__(self, other: Any) -> "Series":
        return self.combine(other, operator.gt)

    def __eq__(self, other: object) -> Any:
        return self.combine(other, operator.eq)


def evaluate(alarm: dict[str, Any], metrics: dict[str, Series], minutes: range) -> Series:
    def fill(series: Series, filler: Any) -> Series:
        if filler != "REPEAT":
            return Series({at: series.get(at, filler) for at in minutes})
        known = {at: [before for before in series if before <= at] for at in minutes}
        return Series({at: series[max(before)] for at, before in known.items() if before})

    def choose(test: Series, yes: Series, no: float) -> Series:
        return Series({at: yes.get(at, 0) if holds else no for at, holds in test.items()})

    values = {name: Series({at: it[at] for at in minutes if at in it}) for name, it in metrics.items()}
    if not alarm["metric_query"]:
        return values["cpu"]
    scope: dict[str, Any] = {"FILL": fill, "IF": choose, "REPEAT": "REPEAT", **values}
    expressions = {query["id"]: query["expression"] for query in alarm["metric_query"]}
    return eval(expressions["action"], scope | {"messages": eval(expressions["messages"], scope)})


@dataclass
class Fleet:
    """Only the alarms size it, after `enqueue` has asked for `woken` workers in the first minute."""

    resources: Resources
    backlog: Callable[[int], int]
    woken: int
    # The minutes by which SQS's metrics and ECS's are late.
    late: tuple[int, int]
    # A queue that has been idle reports nothing before this minute.
    silent_until: int = 0
    # The guide does not say whether a step is chosen by the latest value, or by all that were judged.
    by_latest: bool = True

    def sizes(self, minutes: int) -> list[int]:
        alarms = {name.partition(".")[2]: it for name, it in self.resources.items() if "_metric_alarm." in name}
        alarms = {
            name.removeprefix('scaling["').rstrip('"[0]'): it for name, it in alarms.items() if name != "dead_letters"
        }
        sizes, acted = [self.woken], dict.fromkeys(alarms, -math.inf)
        for now in range(1, minutes):
            queue = {at: self.backlog(at) for at in range(self.silent_until, now - self.late[0])}
            # A worker runs from the minute after it was asked for.
            running = {at: sizes[at - 1] for at in range(1, now - self.late[1]) if sizes[at - 1]}
            metrics = {"visible": queue, "in_flight": dict.fromkeys(queue, 0), "delayed": dict.fromkeys(queue, 0)}
            metrics |= {"running": running, "cpu": {at: 90 if self.backlog(at) else 0.5 for at in running}}
            asked = []
            for name, alarm in alarms.items():
                (policy,) = self.resources[f'aws_appautoscaling_policy.scaling["{name}"]'][
                    "step_scaling_policy_configuration"
                ]
                step = self.step(alarm, policy, {name: Series(it) for name, it in metrics.items()}, now)
                if step is not None and now >= acted[name] + policy["cooldown"] / 60:
                    acted[name] = now
                    asked.append(step + (sizes[-1] if policy["adjustment_type"] == "ChangeInCapacity" else 0))
            cap = self.resources["aws_appautoscaling_target.workers[0]"]["max_capacity"]
            sizes.append(min(max(asked, default=sizes[-1]), cap))
        return sizes

    def step(self, alarm: dict[str, Any], policy: dict[str, Any], metrics: dict[str, Series], now: int) -> int | None:
        periods, threshold = alarm["evaluation_periods"], alarm["threshold"]
        assert alarm["treat_missing_data"] == "notBreaching" and policy["metric_aggregation_type"] == "Maximum"
        series = evaluate(alarm, metrics, range(now - periods - SPARE_MINUTES, now))
        values = [series[at] for at in sorted(series)][-periods:]
        breaches = {"GreaterThanOrEqualToThreshold": operator.ge, "LessThanThreshold": operator.lt}
        if sum(breaches[alarm["comparison_operator"]](it, threshold) for it in values) < alarm["datapoints_to_alarm"]:
            return None
        excess = (values[-1] if self.by_latest else max(values)) - threshold
        for step in policy["step_adjustment"]:
            low, high = step["metric_interval_lower_bound"] or "-inf", step["metric_interval_upper_bound"] or "inf"
            if float(low) <= excess < float(high):
                return int(step["scaling_adjustment"])
        return None
