"""A GLSL variable that is declared in a loop is new on each turn. SPIR-V declares it only once."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from .assembly import Assembly, Instruction


def with_variables_in_loops(assembly: Assembly, lines: Sequence[str]) -> Assembly:
    """For the checker alone. Only the source's `lines` tell where a variable was declared."""
    code, line = assembly.instructions, 0
    line_at = [line := int(each.operands[1]) if each.op == "OpLine" else line for each in code]
    place_of = {each.id: place for place, each in enumerate(code) if each.id}
    loops = [
        range(place, place_of[each.operands[0]])
        for place, each in enumerate(code)
        if each.op == "OpLoopMerge"
    ]
    uses = defaultdict(list)
    for place, each in enumerate(code):
        for operand in each.operands if not each.op.startswith(("OpName", "OpDecorate")) else ():
            uses[operand].append(place)

    def is_declared_in(loop: range, variable: str) -> bool:
        first, last = uses[variable][0], uses[variable][-1]
        if first not in loop or last not in loop:
            return False
        body = "\n".join(lines[line_at[loop.start] - 1 : line_at[first]]).partition("{")[2]
        name = re.escape(assembly.names[variable,])
        return bool(
            re.search(
                rf"[;{{}}]\s*(?!return|else)(?:\w+\s+)+(?:[^;(){{}}]*,\s*)?{name}\s*(?:\[[^]]*\]\s*)*[;,]",
                f";{body}",
            )
        )

    moved: dict[str, int] = {}
    for each in code:
        if (
            each.op == "OpVariable"
            and each.operands[1] == "Function"
            and uses[each.id]
            and (each.id,) in assembly.names
        ):
            for loop in (loop for loop in loops if is_declared_in(loop, each.id)):
                moved[each.id] = loop.start  # The innermost comes last.
    result: list[Instruction] = []
    for place, each in enumerate(code):
        result += [assembly[id] for id, start in moved.items() if start == place]
        result += [] if each.id in moved else [each]
    return Assembly(result, assembly.version) if moved else assembly
