"""Registering functions as commands.

Typer makes one flag of each parameter, and has no way to share a group of flags between commands.
Here a parameter such as `read: ReadOptions` stands for a whole bundle of flags, declared once.
"""

import gc
import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from importlib import import_module
from typing import Any

import typer

from normcli.cli.declared_flags import keywords, parameter
from normcli.cli.help import panel_rank
from normcli.options.declaration import Option

_builders: dict[Any, Callable[..., Any]] = {}


def bundle(build: Callable[..., Any]) -> Callable[..., Any]:
    """A parameter of the type that `build` returns will be replaced by the options of `build`."""
    _builders[inspect.signature(build).return_annotation] = _flattened(build)
    return build


def declared_bundle(kind: type, options: Mapping[str, Option]) -> None:
    """A parameter of this type will be replaced by the flags of these options, and made of them."""

    def build(**flags: Any) -> Any:
        return kind(**keywords(options, flags))

    parameters = [parameter(keyword, declared) for keyword, declared in options.items()]
    vars(build)["__signature__"] = inspect.Signature(parameters)
    _builders[kind] = build


def _flattened(function: Callable[..., Any]) -> Callable[..., Any]:
    """A wrapper whose signature lists the flags of each bundle, and which builds the bundles."""
    listed = inspect.signature(function).parameters.values()
    builders = {
        p.name: build for p in listed for kind, build in _builders.items() if p.annotation is kind
    }
    options = {name: inspect.signature(build).parameters for name, build in builders.items()}

    def run(**given: Any) -> Any:
        built = {
            n: builders[n](**{key: given.pop(key) for key in keys}) for n, keys in options.items()
        }
        return function(**given, **built)

    flat = [p for p in listed if p.name not in builders]
    flat += [p for parameters in options.values() for p in parameters.values()]
    flat.sort(key=lambda p: panel_rank(p.name))
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    vars(run)["__signature__"] = signature
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run


def example(*lines: str) -> str:
    """A help epilog that shows command lines unwrapped."""
    return "Example:\n" + "\n".join(f"  {line}" for line in lines)


def command(app: typer.Typer, function: Callable[..., None]) -> None:
    """Add a command. Its docstring is the help, and lines that start with `$` are examples."""
    text, *examples = (inspect.getdoc(function) or "").split("\n$ ")
    flat = _flattened(function)

    @wraps(flat)
    def run(**given: Any) -> None:
        # Imports make many objects and no garbage, so the collector starts only after them.
        import_module("normcli.api.stats")
        gc.freeze()
        gc.set_threshold(100_000, 50, 50)  # a wide table's entries are many, and all stay
        gc.enable()
        flat(**given)

    app.command(function.__name__, help=text.strip(), epilog=example(*examples))(run)
