"""Reads the image probe's picture out of a request, as a model that sees would."""

import base64
import itertools
import json
import re
import struct
import zlib

from routedeck.core.engine.probing.probes import COLOURS


def colours_in(body):
    found = re.findall(r"iVBORw0KGgo[A-Za-z0-9+/=]+", json.dumps(body))
    if not found:
        return []
    png = base64.b64decode(found[-1])
    width, height = struct.unpack(">II", png[16:24])
    pixels = zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :])
    row = pixels[height // 2 * (3 * width + 1) + 1 :][: 3 * width]
    names = {value: name for name, value in COLOURS.items()}
    runs = itertools.groupby(zip(row[::3], row[1::3], row[2::3], strict=True))
    return [names[colour] for colour, _ in runs if colour in names]
