"""A copy of a user's SPIR-V that counts the turns of its loops."""

from __future__ import annotations

from itertools import count

from ...shaders import files
from .assembly import Assembly, Instruction, parse


class _Editor:
    """Collects new declarations, and instructions that take the place of others."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly, self._numbers = assembly, count()
        self.replaced: dict[Instruction, list[Instruction]] = {}
        self._declared = {each[1:]: each.id for each in assembly.globals if each.op.startswith("OpType")}
        self._added: list[Instruction] = []
        self.uint, self.bool = self.declare("OpTypeInt", "32", "0"), self.declare("OpTypeBool")

    @property
    def lists_all_variables(self) -> bool:
        """In its entry point, as SPIR-V does from 1.4 on."""
        return self.assembly.version >= "1.4"

    def declare(self, op: str, *operands: str) -> str:
        if (op, operands) not in self._declared:
            self._declared[op, operands] = self.emit(self._added, op, *operands)
        return self._declared[op, operands]

    def emit(self, code: list[Instruction], op: str, *operands: str) -> str:
        code.append(Instruction(f"%tp{next(self._numbers)}", op, operands))
        return code[-1].id

    def finish(
        self, names: str = "", decorations: str = "", variables: str = "", functions: str = ""
    ) -> Assembly:
        """Each text goes at the end of its section."""
        result = [new for each in self.assembly.instructions for new in self.replaced.get(each, [each])]

        def insert(new: list[Instruction], before: tuple[str, ...]) -> None:
            place = next(place for place, each in enumerate(result) if each.op.startswith(before))
            result[place:place] = new

        insert([*self._added, *parse(variables)], ("OpFunction",))
        insert([*parse(decorations)], ("OpDecorate", "OpMemberDecorate", "OpType"))
        insert([*parse(names)], ("OpModuleProcessed", "OpDecorate", "OpMemberDecorate", "OpType"))
        return Assembly([*result, *parse(functions)], self.assembly.version)


def with_loop_probe(assembly: Assembly) -> Assembly:
    editor, main = _Editor(assembly), assembly.entry.operands[1]
    void, _, signature = assembly[main].operands
    for each in assembly.globals:
        if each.op.startswith(("OpEntryPoint", "OpExecutionMode")):
            operands = ["%tp_main" if operand == main else operand for operand in each.operands]
            if each.op == "OpEntryPoint" and editor.lists_all_variables:
                operands += ["%tp_loops", "%tp_count"]
            editor.replaced[each] = [each._replace(operands=tuple(operands))]
    for each in assembly.reached:
        if each.op == "OpLoopMerge":
            editor.emit(editor.replaced.setdefault(each, []), "OpFunctionCall", void, "%tp_count_turn")
            editor.replaced[each].append(each)
    has_vulkan_model = assembly.declared("OpMemoryModel")[0].operands[1].startswith("Vulkan")
    probe = files.fill(
        "kernel/loop_probe.spvasm",
        block="Block" if editor.lists_all_variables else "BufferBlock",
        storage="StorageBuffer" if editor.lists_all_variables else "Uniform",
        scope=5 if has_vulkan_model else 1,  # the queue family, or the device
        entry=main,
        void=void,
        signature=signature,
        uint=editor.uint,
        bool=editor.bool,
    )
    return editor.finish(*probe.split("; ---\n"))
