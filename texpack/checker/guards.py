"""The whole numbers behind branches that have gone only one way. Sizes near them may take the other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from ..languages.spirv.assembly import CHAINS
from .program import LoadedModule, LoadedStep
from .types import Numbers

_MOST_NUMBERS = 4  # of one condition, the nearest first


def untaken_guards(program: LoadedModule, visited: Collection[str]) -> Iterator[tuple[int, ...]]:
    sources = _sources(program)
    for block in (
        block for each in program.functions.values() for block in each.blocks if block.label in visited
    ):
        last = block.last
        if last.op == "OpBranchConditional" and not set(last.operands[1:3]) <= set(visited):
            yield tuple(dict.fromkeys(_numbers_behind(last.operands[0], sources, program)))[:_MOST_NUMBERS]
        elif last.op == "OpSwitch":
            for number, label in zip(last.operands[2::2], last.operands[3::2], strict=True):
                if label not in visited:
                    yield (int(number), *dict.fromkeys(_numbers_behind(last.operands[0], sources, program)))[
                        :_MOST_NUMBERS
                    ]


def _sources(program: LoadedModule) -> dict[str, list[str]]:
    """What each value, variable and parameter is made from. Floats are data, and say nothing of sizes."""
    sources = defaultdict(list)
    for id, function in program.functions.items():
        for step in (step for block in function.blocks for step in (*block.phis, *block.steps)):
            if step.op == "OpStore":
                sources[step.operands[0]].append(step.operands[1])
            elif step.op == "OpReturnValue":
                sources[id].append(step.operands[0])
            elif step.op == "OpFunctionCall":
                sources[step.id].append(step.operands[0])
                for parameter, argument in zip(
                    program.functions[step.operands[0]].parameters, step.operands[1:], strict=True
                ):
                    sources[parameter].append(argument)
            elif step.id and not (isinstance(step.type, Numbers) and step.type.dtype.kind == "f"):
                sources[step.id] += _inputs(step, program)
    return sources


def _inputs(step: LoadedStep, program: LoadedModule) -> list[str]:
    """A shift by a constant stands for its power of two."""
    if step.op in CHAINS or step.op in ("OpCompositeExtract", "OpLoad"):
        return [step.operands[0]]
    if step.op.startswith("OpShift") and step.operands[1] in program.constants:
        return [step.operands[0], f"={1 << program.whole(step.operands[1]) % 32}"]
    return list(step.operands)


def _numbers_behind(condition: str, sources: dict[str, list[str]], program: LoadedModule) -> Iterator[int]:
    waiting = [condition]
    for id in waiting:
        data = getattr(program.constants.get(id), "data", None)
        if id.startswith("="):
            yield int(id[1:])
        elif data is not None and data.dtype.kind in "iu" and data.size == 1 and data.item() > 1:
            yield data.item()
        waiting += [each for each in dict.fromkeys(sources.get(id, ())) if each not in waiting]
