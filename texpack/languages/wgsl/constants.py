"""Constant arguments that WGSL rejects when it compiles, and that wgpu lets through."""

from __future__ import annotations

from collections import Counter

from .parsing import Node, number_of, rejection, words_of

_EXPONENT_BITS = 0x7F800000


def require_valid_constants(module: Node, declared: Counter[str]) -> None:
    """It follows literals and `const` names, and leaves other constant expressions alone."""
    nodes = list(module.descendants())
    constants = {
        name: value
        for keyword, name, _, value in (node.children for node in nodes if node.data == "constant")
        if keyword.children == ["const"] and declared[name] == 1
    }

    def value(node: Node | None) -> float | None:
        match node:
            case Node("number", [text]):
                return number_of(text)
            case Node("name", [name, None]):
                return value(constants.get(name))
            case Node("negation", [operand]) if (known := value(operand)) is not None:
                return -known
        return None

    for node in nodes:
        match node:
            case Node("operation", parts):
                for sign, divisor in zip(parts[1::2], parts[2::2], strict=True):
                    if sign in ("/", "%") and _is_integer_zero(divisor, constants):
                        raise rejection(sign, "integer division by the constant 0")
            case Node("call", [Node(_, [name, template]), arguments]) if name not in declared:
                if problem := _problem(name, words_of(template), [*map(value, arguments.children)]):
                    raise rejection(name, problem)


def _is_integer_zero(node: Node | None, constants: dict[str, Node]) -> bool:
    """A plain 0 may stand for a float, so only one with a suffix counts."""
    if node and node.data == "name":
        return _is_integer_zero(constants.get(node.children[0]), constants)
    return node in (Node("number", ["0u"]), Node("number", ["0i"]))


def _problem(function: str, template: list[str], arguments: list[float | None]) -> str:
    match function, template, arguments:
        case "bitcast", ["f32"], [bits] if isinstance(bits, int) and bits & _EXPONENT_BITS == _EXPONENT_BITS:
            return "a constant cannot be infinite or NaN; put the bits in a `let` first"
        case "clamp", _, [_, low, high] if low is not None and high is not None and low > high:
            return f"clamp's low bound, {low:g}, is above its high bound, {high:g}"
        case "smoothstep", _, [low, high, _] if low is not None and low == high:
            return "smoothstep's edges are equal"
        case "extractBits" | "insertBits", _, [*_, offset, count] if (offset or 0) + (count or 0) > 32:
            return f"{function} reaches past bit 32"
        case "subgroupBallot", _, []:
            return "subgroupBallot takes a condition"
    return ""
