"""A comparison of scalings, as a table for a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from normcli.errors import counted, listed, mend_flags, shown
from normcli.jobs.comparing.candidates import Candidate
from normcli.jobs.comparing.compare import Compared
from normcli.jobs.comparing.verdict import LEAST_GAIN, SURE
from normcli.jobs.reports.terminal import figure_table
from normcli.options.methods import UNSCALED
from normcli.scaling.diagnostics.advice import PLAIN

_NO_SKILL = 0.99


def flags_of(candidate: Candidate) -> str:
    """The flags of `fit` for a scaling, which can be pasted into a shell."""
    method = [one if at is None else f"{at}={one}" for at, one in candidate["method"].items()]
    return mend_flags({**candidate, "method": method})


def comparison_table(found: Compared) -> RenderableType:
    """What was compared, a line for each scaling with the best first, and the verdict."""
    table = figure_table("error", "sure", "flags", heading="scaling")
    for name, (error, sure) in found.verdict.scores.items():
        cells = shown(name), f"{error:.3f}", "" if error == 1 and not sure else _percent(sure)
        style = "bold green" if name == found.verdict.winner else ""
        table.add_row(*map(Text, (*cells, flags_of(found.options[name]))), style=style)
    key = "error: on held-out rows, over that of standard; sure: that it is below 1"
    return Group(Text(_title(found), "bold"), table, Text(key, "dim"), Text(_verdict(found)))


def _percent(share: float) -> str:
    """Rounded down, so that nothing looks sure enough that is not."""
    return ">99%" if share > 0.99 else f"{int(share * 100 + 1e-9)}%"


def _title(found: Compared) -> str:
    classes = f" ({found.classes:,} classes)" if found.classes else ""
    sample = f"{found.sampled:,} of " if found.sampled < found.rows else ""
    split = f"split in order of {listed(found.time)}" if found.time else "split at random"
    columns, rows = counted(found.columns, "scaled column"), counted(found.rows, "row")
    return f"{shown(found.target)}{classes} from {columns}, {sample}{rows}, {split}"


def _verdict(found: Compared) -> str:
    scores, winner, skill = found.verdict
    if winner != PLAIN:
        gain = 1 - scores[winner].error
        text = f"{shown(winner)} wins, with {gain:.1%} less error than standard."
    elif skill > _NO_SKILL:
        text = "Nothing beats standard: no model predicts the target from these columns."
    else:
        text = f"Nothing beats standard: no scaling is {SURE:.0%} sure and {LEAST_GAIN:.0%} better."
    if scores[UNSCALED].error < scores[winner].error - LEAST_GAIN:
        text += " As the control, none would need a wider lead."
    return text
