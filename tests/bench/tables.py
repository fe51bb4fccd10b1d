"""Markdown tables, and the forms of the figures in them."""
import math
from dataclasses import dataclass
from statistics import median
from typing import Callable, Iterable

from measure import REPORT_LIMIT, Run

UNKNOWN = "–"

Rounds = dict[str, list[Run]]  # by tool; the nth runs of all tools are from one round


@dataclass
class Verdict:
    what: str
    target: str
    measured: str
    holds: bool


def print_table(title: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    columns = list(header)
    print(f"\n### {title}\n")
    for row in [columns, ["---"] * len(columns), *rows]:
        print(f"| {' | '.join(row)} |", flush=True)


def size(count: float) -> str:
    power = min(3, int(math.log(max(abs(count), 1), 1024)))
    value = count / 1024 ** power
    return f"{value:.{1 if power and abs(value) < 100 else 0}f} {['B', 'KiB', 'MiB', 'GiB'][power]}"


def seconds(value: float) -> str:
    return f"over {REPORT_LIMIT} s" if math.isinf(value) else f"{value:.2f} s"


def paired(rounds: Rounds, tool: str, compare: Callable[[Run, Run], float],
           base: str = "untraced") -> list[float]:
    return list(map(compare, rounds[tool], rounds[base]))


def slowdowns(rounds: Rounds, tool: str, base: str = "untraced") -> list[float]:
    return paired(rounds, tool, lambda run, other: run.seconds / other.seconds, base)


def added_microseconds(rounds: Rounds, tool: str, calls: int) -> list[float]:
    return paired(rounds, tool, lambda run, base: (run.seconds - base.seconds) / calls * 1e6)


def spread(values: list[float], unit: str, digits: int = 2) -> str:
    middle, low, high = (f"{pick(values):.{digits}f}" for pick in (median, min, max))
    return f"{middle}{unit} ({low} to {high})"


def summary(values: Iterable[float | None], form: Callable[[float], str],
            pick: Callable[[list[float]], float] = median) -> str:
    known = [value for value in values if value is not None]
    return form(pick(known)) if known else UNKNOWN


def tool_row(rounds: Rounds, tool: str) -> list[str]:
    runs = rounds[tool]
    row = [tool,
           seconds(median(run.seconds for run in runs)),
           spread(slowdowns(rounds, tool), "x"),
           seconds(median(run.whole_seconds for run in runs)),
           seconds(median(run.cpu for run in runs))]
    if tool == "untraced":
        return [*row[:2], UNKNOWN, *row[3:], *[UNKNOWN] * 5]
    return [*row,
            size(max(run.memory for run in runs)),
            size(median(run.output for run in runs)),
            summary((run.report_seconds for run in runs), seconds),
            summary((run.lost for run in runs), "{:,}".format, max),
            summary((run.error for run in runs), "{:+.2%}".format,
                    lambda errors: max(errors, key=abs))]


def print_workload(title: str, rounds: Rounds) -> None:
    print_table(title, ["Tool", "Workload", "Ratio (range)", "Start to exit", "CPU", "Peak memory",
                        "Output", "Report", "Lost", "Error against RSS"],
                [tool_row(rounds, tool) for tool in rounds])


def print_bystander(title: str, rounds: Rounds, calls: int) -> None:
    print_table(title, ["Tool", "Ratio (range)", "Added to a syscall (range)"],
                [[tool, spread(slowdowns(rounds, tool), "x"),
                  spread(added_microseconds(rounds, tool, calls), " µs")]
                 for tool in rounds if tool != "untraced"])


def print_verdicts(verdicts: list[Verdict]) -> None:
    print_table("Targets", ["What", "Target", "Measured", "Holds"],
                [[row.what, row.target, row.measured, "yes" if row.holds else "**no**"]
                 for row in verdicts])
