"""Print docs/cli.md from the commands' own help. An option is described where it first appears."""

import textwrap

import typer

from normcli.cli.app import build_app

TOP = "Options"


def commands(group, path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def row(parameter):
    """A flag with its value, and what it does."""
    text, default = parameter.help or "", parameter.default
    if parameter.param_type_name == "argument":
        return parameter.metavar.strip("[.]"), text
    flag = ", ".join(sorted(parameter.opts, key=len))
    if parameter.is_flag:
        return flag, text
    if parameter.required:
        text += " Required."
    elif default not in (None, "-"):
        text += f" Default: {default}."
    value = parameter.metavar or "|".join(parameter.type_descriptor.choices or ["VALUE"])
    return f"{flag} {value}", text


def panels(command):
    """The rows under each heading, with the arguments first."""
    found = {TOP: []}
    for one in sorted(command.params, key=lambda one: one.param_type_name != "argument"):
        found.setdefault(one.rich_help_panel or TOP, []).append(row(one))
    return found


def cell(text):
    return text.replace("|", "\\|")


def page():
    yield "# Command reference\n"
    yield "`python docs/make_cli.py > docs/cli.md` makes this page from `--help`."
    yield "An option that several commands share is described at the first of them."
    described, whole_panels = set(), []
    for path, command in commands(typer.main.get_command(build_app([])), "normcli"):
        yield f"\n## {path}\n\n{' '.join(command.help.split())}\n"
        examples = textwrap.dedent(command.epilog.partition("Example:\n")[2])
        yield f"```text\n{examples}\n```\n"
        shared, table = [], []
        for heading, rows in panels(command).items():
            if heading != TOP and rows in whole_panels:
                shared.append(f'all of "{heading}"')
                continue
            whole_panels.append(rows)
            shared += [f"`{row[0].split()[0].strip(',')}`" for row in rows if row in described]
            new = [row for row in rows if row not in described]
            table += [f"| **{heading}** | |"] * bool(new and heading != TOP)
            table += [f"| `{cell(flag)}` | {cell(text)} |" for flag, text in new]
            described.update(new)
        if table:
            yield "| Option | Meaning |\n|---|---|"
            yield "\n".join(table) + "\n" * bool(shared)
        if shared:
            yield f"It also takes {', '.join(shared)}."


print("\n".join(page()))
