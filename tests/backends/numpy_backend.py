"""A whole back end in numpy. It shows what a new one needs: this file, and a line in the table."""

import numpy as np

from texpack.backends.base import Info, Mover, Texture, UnwrittenTexels
from texpack.errors import InputError
from texpack.layouts.steps import follow
from texpack.storage import convert


def open_backend(request):
    return NumpyBackend()


def readiness():
    return "ready"


class NumpyTexture(Texture):
    def __init__(self, spec):
        self.spec, self.texels = spec, np.zeros(spec.shape, spec.dtype)

    @property
    def slots(self):
        """A row for each texel. An RGBA8 texel is one float32."""
        texels = self.texels.view(np.float32) if self.spec.is_normalised else self.texels
        return texels.reshape(-1, texels.shape[-1])

    def read(self, into=None):
        into = np.empty_like(self.texels) if into is None else into
        into[...] = self.texels
        return into


class NumpyBackend(Mover):
    info = Info("numpy", "numpy, in software", np.__version__, 16384, 2048, 2048)

    def upload(self, spec, values):
        texture = NumpyTexture(spec)
        flat = np.ascontiguousarray(values).reshape(-1).view(spec.dtype)
        texture.texels.reshape(-1)[: flat.size] = flat
        return texture

    def gather(self, source, route, spec, first_row=0):
        target = NumpyTexture(spec)
        lanes, source_lanes = np.array(route.target.channels), np.array(route.source.channels)
        first = first_row * spec.width * len(lanes)
        positions = np.arange(min(len(target.slots) * len(lanes), route.positions - first))
        found, is_data = follow(route.chain, first + positions)
        texel, channel = np.divmod(found[is_data], len(source_lanes))
        try:
            values = convert(source.slots[texel, source_lanes[channel]], target.slots.dtype)
        except InputError as error:
            raise UnwrittenTexels(str(error)) from None
        texel, channel = np.divmod(positions[is_data], len(lanes))
        target.slots[texel, lanes[channel]] = values
        return target
