"""The `normcli show` command."""

import normcli
from normcli.cli import flags
from normcli.cli.output import print_table
from normcli.options import require
from normcli.storage.output import refuse_overwriting, write_bytes


def show(stats: flags.StatsArgument, json: flags.Json = False, html: flags.Html = None) -> None:
    """Print a stats file as a table, with all its warnings.

    $ normcli show stats.json
    $ normcli show stats.json --html report.html
    """
    require(not (json and html == "-"), "--json and --html cannot both use stdout")
    fitted = normcli.load(*flags.piped([stats]))
    if html:
        refuse_overwriting(html, [stats], "the stats file")
        write_bytes(html, fitted.to_html().encode())
    if json:
        fitted.save("-")
    elif not html:
        print_table(fitted, fitted.warnings)
