"""An extension for Griffe that shows a docstring's example as code, and gives each parameter its own row."""

import re
from typing import Any

from griffe import Extension, Object


class Docstrings(Extension):
    def on_instance(self, *, obj: Object, **_: Any) -> None:
        if obj.docstring:
            text = re.sub(
                r"^>>> .*", r"```pycon\n\g<0>\n```", obj.docstring.value, count=1, flags=re.M | re.S
            )
            obj.docstring.value = re.sub(
                r"^    ([\w*]+(?:, [\w*]+)+):(.*(?:\n {8}.*)*)", _one_each, text, flags=re.M
            )


def _one_each(found: re.Match[str]) -> str:
    return "\n".join(f"    {name}:{found[2]}" for name in found[1].split(", "))
