"""The flags of declared options, made from their declarations."""

from collections.abc import Mapping
from inspect import Parameter
from typing import Annotated, Any, Literal

import typer

from normcli.cli.help import panel_of
from normcli.errors import flags_for
from normcli.options.declaration import SWITCH, Option

_LONG_NAMES = {"-c": "--column", "-x": "--exclude", "-m": "--method"}


def parameter(keyword: str, declared: Option) -> Parameter:
    """The parameter of a command from which Typer makes this option's flag."""
    is_switch = declared.kind is SWITCH
    [name] = flags_for(keyword, not declared.default if is_switch else None)
    kind: Any = str
    metavar = f"[COLUMN=]{declared.metavar}" if declared.per_column else declared.metavar
    if is_switch:
        kind = bool
    elif declared.kind.repeats or declared.per_column:
        kind = list[str]
    elif declared.names and not metavar:
        kind = Literal[declared.names]
    names = [name, _LONG_NAMES[name]] if name in _LONG_NAMES else [name]
    flag = typer.Option(
        *names,
        metavar=metavar,
        help=_help(declared),
        show_default=False,
        rich_help_panel=panel_of(keyword),
    )
    annotation: Any = Annotated[kind, flag] if is_switch else Annotated[kind | None, flag]
    default = False if is_switch else None
    return Parameter(keyword, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _help(declared: Option) -> str:
    text, default = declared.help, declared.default
    if text.endswith(":"):
        text += f" {', '.join(declared.names[:-1])} or {declared.names[-1]}."
    if declared.kind is SWITCH or default in (None, ()):
        return text
    parts = default if isinstance(default, tuple) else [default]
    return f"{text} Default: {','.join(x if isinstance(x, str) else f'{x:g}' for x in parts)}."


def keywords(options: Mapping[str, Option], flags: Mapping[str, Any]) -> dict[str, Any]:
    """The Python keywords of those flags that were given."""
    return {
        keyword: _value(keyword, declared, flags[keyword])
        for keyword, declared in options.items()
        if flags[keyword] not in (None, False, [])
    }


def _value(keyword: str, declared: Option, given: Any) -> Any:
    if declared.kind is SWITCH:
        return not declared.default
    if declared.per_column:
        return {at: declared.parsed(keyword, text) for at, text in assignments(given).items()}
    if declared.kind.repeats:
        return [declared.parsed(keyword, text) for text in given]
    return declared.parsed(keyword, given)


def assignments(texts: list[str]) -> dict[str | None, str]:
    """Values of the form `[COLUMN=]VALUE` by selector, the last one last.

    A name may itself hold an equals sign.
    """
    found: dict[str | None, str] = {}
    for text in texts:
        selector, equals, value = text.rpartition("=")
        key = selector if equals else None
        found.pop(key, None)
        found[key] = value
    return found
