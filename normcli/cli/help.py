"""The layout of `--help`: the options of most runs on top, and the others in panels below."""

import textwrap
from typing import Any

from typer.core import TyperCommand, TyperGroup

from normcli.options import ReadOptions, WriteOptions
from normcli.options.declaration import declared
from normcli.options.fitting import AfterMethod, BeforeMethod, MethodSettings

TOP = "Options"
# The keywords in each panel. An option that no panel has stays on top.
_PANELS = {
    "Rows to learn from": ["where", "first", "weights"],
    "Gaps and outliers": [*declared(BeforeMethod), "clip"],
    "Tuning": ["together", "for_activation", *declared(MethodSettings, AfterMethod)],
    "Reading": [*declared(ReadOptions)],
    "Writing": [*declared(WriteOptions)],
    "Running": ["strict", "quiet", "ignore", "cluster", "help"],
}
_MOST_IN_ONE_PANEL = 14
_INDENT = 28

Row = tuple[str, str]  # a flag with its value, and what it does


class Command(TyperCommand):
    """A command whose help has panels, and shows no Python type."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (one for one in self.params if one.param_type_name == "argument")
        return ["[OPTIONS]", *(one.metavar or one.name for one in arguments)]

    def panels(self, context: Any) -> dict[str, list[Row]]:
        """The rows of the help under each heading."""
        parameters = [one for one in self.get_params(context) if not getattr(one, "hidden", False)]
        panels: dict[str, list[Row]] = {heading: [] for heading in (TOP, *_PANELS)}
        for one in sorted(parameters, key=_prominence):
            is_split = len(parameters) > _MOST_IN_ONE_PANEL and not one.required
            headings = (name for name, own in _PANELS.items() if is_split and one.name in own)
            panels[next(headings, TOP)].append(_row(one))
        return {heading: rows for heading, rows in panels.items() if rows}

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, rows in self.panels(ctx).items():
            _write_panel(formatter, heading, rows, _INDENT)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")


class Group(TyperGroup):
    """A set of commands, which its help lists first, each with its whole first paragraph."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        summaries = {name: (one.help or "").split("\n\n")[0] for name, one in self.commands.items()}
        _write_panel(formatter, "Commands", [*summaries.items()], 4 + max(map(len, summaries)))
        _write_panel(formatter, TOP, [_row(one) for one in self.get_params(ctx)], 24)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        formatter.write(f"\n{self.epilog}\n")


def _prominence(parameter: Any) -> tuple[bool, bool]:
    """Sorts the arguments first, and then the options that have earned a short flag."""
    has_short_flag = len(parameter.opts) > 1 and parameter.name != "help"
    return parameter.param_type_name != "argument", not has_short_flag


def _write_panel(formatter: Any, heading: str, rows: list[Row], indent: int) -> None:
    """Unlike Click's own list, this breaks no flag or method at its hyphen."""
    formatter.write(f"\n{heading}:\n")
    for flag, text in rows:
        start = f"  {flag}  ".ljust(indent)
        if len(start) > indent:
            start = f"  {flag}\n{' ' * indent}"
        lines = textwrap.wrap(text, formatter.width - indent, break_on_hyphens=False)
        formatter.write(start + f"\n{' ' * indent}".join(lines) + "\n")


def _row(parameter: Any) -> Row:
    text, default = parameter.help or "", parameter.default
    if parameter.param_type_name == "argument":
        return parameter.metavar.strip("[.]"), text
    flag = ", ".join(sorted(parameter.opts, key=len))
    if parameter.is_flag:
        return flag, text
    if parameter.required:
        text += " Required."
    elif default not in (None, "-"):
        text += f" Default: {default if isinstance(default, str) else format(default, 'g')}."
    value = parameter.metavar or "|".join(parameter.type_descriptor.choices or ["VALUE"])
    return f"{flag} {value}", text
