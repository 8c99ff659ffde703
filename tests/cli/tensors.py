"""Safetensors files, without a package."""

import json
import struct
from array import array


def read_tensors(path):
    """By name: the shape, and the values in a flat array."""
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    tensors = {}
    for name, entry in json.loads(data[8:start]).items():
        if entry.get("dtype") in ("F32", "F16", "BF16"):
            raw = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]]
            if entry["dtype"] == "BF16":
                raw = array("I", (half << 16 for half in array("H", raw))).tobytes()
            if entry["dtype"] == "F16":
                raw = struct.unpack(f"<{len(raw) // 2}e", raw)
            tensors[name] = (entry["shape"], array("f", raw))
    return tensors


def write_tensors(path, tensors):
    table, data = {}, b""
    for name, (shape, values) in tensors.items():
        offsets = [len(data), len(data) + 4 * len(values)]
        table[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(table).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
