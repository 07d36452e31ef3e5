"""A small PNG, large enough that no program drops it as too small."""

import json
import re
import struct
import zlib

_SIDE = 64
# Programs may encode an image anew, so this is the start of any PNG, JPEG or WebP in base64.
_ENCODED = re.compile(r'[",](iVBORw0KGgo|/9j/|UklGR)')


def _chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


PICTURE = b"".join(
    [
        b"\x89PNG\r\n\x1a\n",
        _chunk(b"IHDR", struct.pack(">2I5B", _SIDE, _SIDE, 8, 2, 0, 0, 0)),
        _chunk(b"IDAT", zlib.compress((b"\0" + bytes(range(3 * _SIDE))) * _SIDE)),
        _chunk(b"IEND", b""),
    ]
)


def pictures_in(conversation):
    return len(_ENCODED.findall(json.dumps(conversation.body)))
