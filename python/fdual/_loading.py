"""Finds and makes the task that a name or a class stands for."""

import copy
import importlib.util
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

from ._task import Task

AnyTask: TypeAlias = Task | type[Task]

TIME_LIMIT = "max_episode_steps"


def is_task(value: object) -> TypeGuard[AnyTask]:
    return isinstance(value, Task) or (isinstance(value, type) and issubclass(value, Task))


def split_name(name: str) -> tuple[str, str] | None:
    """The file and the class of a name such as `my_task.py:Dock`. The class may be left out."""
    file, _, kind = name.rpartition(":")
    return (name, "") if name.endswith(".py") else (file, kind) if file.endswith(".py") else None


def load_class(file: str, name: str) -> type[Task]:
    """Runs a file as Python would, but not as `__main__`, and returns its task of that name or else its only one."""
    path = Path(file).expanduser().resolve()
    spec = importlib.util.spec_from_file_location(f"fdual_task_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise FileNotFoundError(f"there is no file {file}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    # The loader's own cache would miss an edit that keeps the file's size and second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    classes = {key: own for key, own in vars(module).items() if isinstance(own, type) and issubclass(own, Task)}
    defined = [key for key, own in classes.items() if own.__module__ == spec.name]
    chosen = name or (defined[0] if len(defined) == 1 else "")
    if chosen not in classes:
        choices = (
            ", ".join(f"{file}:{key}" for key in defined) or "nothing, since no class there derives from fdual.Task"
        )
        raise ValueError(f"name a task of {file}; it may be {choices}")
    return classes[chosen]


def made(task: AnyTask, arguments: Mapping[str, Any]) -> Task:
    """A task with these arguments for its constructor. Every task takes `max_episode_steps`."""
    parameters = inspect.signature(task).parameters if isinstance(task, type) else {}
    own = {name: value for name, value in arguments.items() if name != TIME_LIMIT or name in parameters}
    if isinstance(task, type):
        takes_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
        for name in sorted(own.keys() - parameters.keys())[: not takes_any]:
            raise ValueError(f"{task.__name__} takes no `{name}`; it takes {', '.join([*parameters, TIME_LIMIT])}")
        instance = task(**own)
    elif own:
        raise ValueError(f"this task is already made, so it cannot take `{next(iter(own))}`; pass its class instead")
    else:
        instance = copy.copy(task) if arguments else task
    if TIME_LIMIT in arguments.keys() - own.keys():
        instance.max_episode_steps = arguments[TIME_LIMIT]
    return instance


def resolve(task: object) -> AnyTask | None:
    """The task or the class that something stands for, if it stands for one."""
    if not isinstance(task, str):
        return task if is_task(task) else None
    parts = split_name(task)
    return load_class(*parts) if parts else None
