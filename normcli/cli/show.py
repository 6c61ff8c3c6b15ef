import normcli
from normcli.cli import flags
from normcli.errors import needs_extra
from normcli.options import require


def show(stats: flags.StatsArgument, json: flags.Json = False, html: flags.Html = None) -> None:
    """Print a stats file as a table, with all its warnings.

    $ normcli show stats.json
    $ normcli show stats.json --html report.html
    """
    from normcli.storage.output import refuse_overwriting, write_bytes

    require(not (json and html == "-"), "--json and --html cannot both use stdout")
    fitted = normcli.load(*flags.piped([stats]))
    if html:
        with needs_extra("report"):
            from normcli.reports.page import stats_page
        refuse_overwriting(html, [stats], "the stats file")
        write_bytes(html, stats_page(fitted._file).encode())
    if json:
        fitted.save("-")
    elif not html:
        from normcli.reports.terminal import print_out, stats_table, warning_lines

        print_out(stats_table(fitted._file), warning_lines(fitted.warnings))
