"""Changed copies of a user's SPIR-V, which show what a forgiving driver hides."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count

from ...shaders import files
from .assembly import CHAINS, Assembly, Instruction, parse
from .facts import unset_variables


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


def with_first_values(assembly: Assembly, variables: Collection[str], value: int) -> Assembly:
    editor = _Editor(assembly)

    def constant(of_type: Instruction) -> str:
        if of_type.op == "OpTypeVector":
            lanes = [constant(assembly[of_type.operands[0]])] * int(of_type.operands[1])
            return editor.declare("OpConstantComposite", of_type.id, *lanes)
        if of_type.op == "OpTypeBool":
            return editor.declare("OpConstantNull", of_type.id)
        return editor.declare("OpConstant", of_type.id, str(value))

    for id, name in unset_variables(assembly).items():
        if name in variables:
            variable, first = assembly[id], constant(assembly.pointee(id))
            editor.replaced[variable] = [variable._replace(operands=(*variable.operands, first))]
    return editor.finish()


def with_guards(assembly: Assembly, clamps_indices: bool) -> Assembly | None:
    """An index outside a buffer goes to its last element, and a read outside an image gives `tp_outside`."""
    editor = _Editor(assembly)
    reads = [each for each in assembly.reached if each.op in ("OpImageFetch", "OpImageRead")]
    for each in assembly.reached if clamps_indices else ():
        if each.op in CHAINS and len(each.operands) > 3:
            _clamp_index(editor, each)
    for each in reads:
        _guard_read(editor, each)
    if not reads:
        return editor.finish() if editor.replaced else None
    first, entry = assembly.instructions[0], assembly.entry
    editor.replaced[first] = [Instruction("", "OpCapability", ("ImageQuery",)), first]
    if editor.lists_all_variables:
        editor.replaced[entry] = [entry._replace(operands=(*entry.operands, "%tp_guards"))]
    int_type = editor.declare("OpTypeInt", "32", "1")
    return editor.finish(*files.fill("kernel/guards.spvasm", int=int_type).split("; ---\n"))


def _clamp_index(editor: _Editor, chain: Instruction) -> None:
    assembly, (result_type, base, member, index, *rest) = editor.assembly, chain.operands
    block, number = assembly.pointee(base), assembly.literal(member)
    if (
        block.op != "OpTypeStruct"
        or number is None
        or assembly[block.operands[number]].op != "OpTypeRuntimeArray"
    ):
        return
    if assembly.type_of(index).operands[0] != "32":
        return
    code, uint = list[Instruction](), editor.uint
    length = editor.emit(code, "OpArrayLength", uint, base, str(number))
    last = editor.emit(code, "OpISub", uint, length, editor.declare("OpConstant", uint, "1"))
    unsigned = editor.emit(code, "OpIAdd", uint, index, editor.declare("OpConstant", uint, "0"))
    is_inside = editor.emit(code, "OpULessThan", editor.bool, unsigned, length)
    clamped = editor.emit(code, "OpSelect", uint, is_inside, unsigned, last)
    editor.replaced[chain] = [*code, chain._replace(operands=(result_type, base, member, clamped, *rest))]


def _guard_read(editor: _Editor, read: Instruction) -> None:
    assembly, (result_type, image, position, *more) = editor.assembly, read.operands
    code, vector = list[Instruction](), assembly.type_of(position)
    if vector.op != "OpTypeVector" or assembly[result_type].op != "OpTypeVector":
        return
    found = editor.emit(code, read.op, *read.operands)
    if more and "Offset" in more[0] and assembly.type_of(more[-1]) == vector:
        position = editor.emit(code, "OpIAdd", vector.id, position, more[-1])
    if read.op == "OpImageFetch":
        level = editor.declare("OpConstant", editor.uint, "0")
        size = editor.emit(code, "OpImageQuerySizeLod", vector.id, image, level)
    else:
        size = editor.emit(code, "OpImageQuerySize", vector.id, image)
    flags = editor.declare("OpTypeVector", editor.bool, vector.operands[1])
    is_inside = editor.emit(
        code, "OpAll", editor.bool, editor.emit(code, "OpULessThan", flags, position, size)
    )
    scalar, lanes = assembly[result_type].operands
    pointer = editor.emit(code, "OpAccessChain", "%tp_PoisonPointer", "%tp_guards", "%tp_first")
    poison_bits = editor.emit(code, "OpLoad", editor.declare("OpTypeInt", "32", "1"), pointer)
    poison = editor.emit(code, "OpBitcast", scalar, poison_bits)
    poisons = editor.emit(code, "OpCompositeConstruct", result_type, *[poison] * int(lanes))
    mask_type = editor.declare("OpTypeVector", editor.bool, lanes)
    mask = editor.emit(code, "OpCompositeConstruct", mask_type, *[is_inside] * int(lanes))
    editor.replaced[read] = [*code, Instruction(read.id, "OpSelect", (result_type, mask, found, poisons))]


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
