"""The panels of `--help`: the options of most runs on top, and the others by topic below."""

from normcli.options import ReadOptions, WriteOptions
from normcli.options.declaration import declared
from normcli.options.fitting import AfterMethod, BeforeMethod, MethodSettings

_PANELS = {
    "Rows to learn from": ["where", "first", "weights"],
    "Gaps and outliers": [*declared(BeforeMethod), "clip"],
    "Tuning": ["together", "for_activation", *declared(MethodSettings, AfterMethod)],
    "Reading": [*declared(ReadOptions)],
    "Writing": [*declared(WriteOptions)],
    "Running": ["strict", "quiet", "ignore", "cluster"],
}


def panel_of(keyword: str) -> str | None:
    """The heading under which an option is listed, or None if it stands on top."""
    return next((heading for heading, keywords in _PANELS.items() if keyword in keywords), None)


def panel_rank(keyword: str) -> int:
    """Sorts options by their panels, which Typer draws in the order that it meets them."""
    return [None, *_PANELS].index(panel_of(keyword))
