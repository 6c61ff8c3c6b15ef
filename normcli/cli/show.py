"""The `normcli show` command."""

from typing import Annotated

from typer import Option

import normcli
from normcli.cli import flags
from normcli.cli.output import print_lines, print_table
from normcli.options import require
from normcli.storage.output import refuse_overwriting, write_bytes


def show(
    stats: flags.StatsArgument,
    groups: Annotated[
        bool, Option("--groups", help="Print each group's count, centre and scale.")
    ] = False,
    json: flags.Json = False,
    html: flags.Html = None,
    recipe: Annotated[
        bool, Option("--recipe", help="Print the fit's choices as TOML, for fit --recipe.")
    ] = False,
) -> None:
    """Print a stats file as a table, with all its warnings.

    $ normcli show stats.json
    $ normcli show stats.json --groups
    $ normcli show stats.json --html report.html
    $ normcli show stats.json --recipe > recipe.toml
    """
    asked = {"--json": json, "--html": html == "-", "--recipe": recipe, "--groups": groups}
    printing = [flag for flag, given in asked.items() if given]
    require(len(printing) < 2, f"{' and '.join(printing[:2])} cannot both use stdout")
    fitted = normcli.load(*flags.piped([stats]))
    if html:
        refuse_overwriting(html, [stats], "the stats file")
        write_bytes(html, fitted.to_html().encode())
    if json:
        fitted.save("-")
    elif recipe:
        write_bytes("-", fitted.to_recipe().encode())
    elif groups:
        from normcli.api.reports import group_table

        print_lines(group_table(fitted))
    elif not html:
        print_table(fitted, fitted.warnings)
