"""`Stats.apply` on paths, where what is done may be left out, or the output is a folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from normcli.api.keywords import ApplyKeywords, apply_options, warner, write_options
from normcli.api.stats_origin import StatsOrigin
from normcli.errors import needs_extra, option
from normcli.findings import Ignore
from normcli.options import ReadOptions, require
from normcli.scaling.stats.transform import Transform
from normcli.storage.freshness import WriteTime, WriteTimes, is_done
from normcli.storage.output import appears_whole
from normcli.storage.output_folder import OutputFolder
from normcli.storage.sources import Source, find_sources, skipped_findings
from normcli.threads import in_order

_GROWTH = 8  # of a file in memory, at a guess; large ones are scaled one at a time


def _input_time(times: WriteTimes, source: Source) -> WriteTime | None:
    return times.of(source.path, source.root if source.is_in_folder else "")


def file_is_done(origin: StatsOrigin, paths: list[str], output: Any) -> bool:
    """Whether one output file is newer than all its inputs, and than the statistics."""
    sources, times = find_sources(paths) if paths else [], WriteTimes()
    require(
        sources
        and not any(source.is_pipe for source in sources)
        and output is not None
        and appears_whole(os.fspath(output)),
        f"{option('skip_done', True)} compares the times of files, so it needs files as input, and "
        f"a file or a folder as {option('output')}",
    )
    inputs = [origin.write_time(), *(_input_time(times, source) for source in sources)]
    return is_done(times.of(os.fspath(output)), inputs)


def apply_to_folder(
    transform: Transform,
    origin: StatsOrigin,
    paths: list[str],
    output: str,
    options: ApplyKeywords,
    inverse: bool,
) -> None:
    """Write a file for each input. A run with nothing to do loads no table library."""
    how, write, warn = apply_options(options, inverse), write_options(options), warner(options)
    address, folder = options.get("cluster"), OutputFolder(output)
    require(paths, f"a folder as {option('output')} goes with paths, not frames")
    sources = find_sources(paths, folder.path)
    if skipped := skipped_findings(sources):
        warn(skipped)
        sources = [replace(source, skipped=()) for source in sources]
    outputs = dict(zip(folder.outputs(sources, write.to), sources))
    done = _done(outputs, folder, origin) if options.get("skip_done") else []
    for path in done:
        del outputs[path]
    folder.clear_abandoned()
    if not outputs:
        return None
    from normcli.jobs.applying.folder import FileScaling, FolderRun

    read, ignore = options.get("read", ReadOptions()), Ignore.of(options.get("ignore", ()))
    stats = origin.file if options.get("skip_done") else None
    # A fresh fit holds its passes, which cannot be sent to a worker.
    scaling = FileScaling(Transform.of(transform.file), read, how, write, ignore)
    run = FolderRun(scaling, warn, options.get("progress"), stats)
    run.take_schema(done)
    with ExitStack() as stack:
        staging = stack.enter_context(folder.staging())
        if not address:
            return run.write(outputs, staging, _run_here)
        with needs_extra("cluster"):
            from normcli.jobs.cluster.client import absolute, connect, shareable

        outputs = dict(zip(map(absolute, outputs), shareable(list(outputs.values()))))
        workers = stack.enter_context(connect(address))
        return run.write(outputs, absolute(staging), lambda jobs: workers.map(t for _, t in jobs))


def _done(outputs: dict[str, Source], folder: OutputFolder, origin: StatsOrigin) -> list[str]:
    times, of_stats = WriteTimes(), origin.write_time()
    return [
        path
        for path, source in outputs.items()
        if is_done(times.of(path, folder.path), [of_stats, _input_time(times, source)])
    ]


def _run_here(tasks: Iterable[tuple[Source, Callable[[], Any]]]) -> Iterator[Any]:
    return in_order(lambda task: task[1](), tasks, lambda task: _GROWTH * (task[0].size or 1 << 30))
