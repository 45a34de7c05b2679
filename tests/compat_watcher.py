"""`compat_watcher.py PACKAGE PROGRAM LOG` runs a program, and logs the package's attributes that it reads itself."""

import importlib
import runpy
import sys
from enum import Enum
from pathlib import Path
from types import ModuleType

from api_listing.python_api import public_members

package, program, log = sys.argv[1:]
used = set()


def note(path):
    # The reader is two frames up. Native code has no frame, so `numpy.asarray(x)` counts as the program's.
    if sys._getframe(2).f_code.co_filename == program:
        used.add(path)


class WatchedModule(ModuleType):
    def __getattribute__(self, name):
        note(f"{super().__getattribute__('__name__')}.{name}")
        return super().__getattribute__(name)


class WatchedMember:
    def __init__(self, path, member):
        self.path, self.member = path, member

    def __get__(self, instance, owner):
        note(self.path)
        is_static = not hasattr(self.member, "__get__")
        return self.member if is_static else self.member.__get__(instance, owner)


def watch(module):
    for name, value in public_members(module).items():
        if isinstance(value, ModuleType):
            watch(value)
        elif isinstance(value, type) and not issubclass(value, Enum):
            for attribute, member in public_members(value).items():
                setattr(value, attribute, WatchedMember(f"{module.__name__}.{name}.{attribute}", member))
    module.__class__ = WatchedModule


watch(importlib.import_module(package))
runpy.run_path(program, run_name="__main__")
Path(log).write_text("\n".join(used))
