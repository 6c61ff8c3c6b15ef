"""Loads a method by the name under which `options/methods.py` lists it."""

from functools import cache
from importlib import import_module

from normcli.options.methods import METHODS
from normcli.scaling.methods.method import Method


@cache
def method_named(name: str) -> Method:
    module, _, kind = METHODS[name].rpartition(".")
    method: Method = getattr(import_module(module), kind)()
    return method
