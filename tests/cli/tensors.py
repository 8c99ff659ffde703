"""Safetensors files, without a package."""

import json
import struct
from array import array


def read_stored(path):
    """By name: the type, shape and bytes."""
    data = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    body = data[start:]
    return {
        name: (entry["dtype"], entry["shape"], body[slice(*entry["data_offsets"])])
        for name, entry in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def write_stored(path, tensors):
    table, data = {}, b""
    for name, (dtype, shape, raw) in tensors.items():
        offsets = [len(data), len(data) + len(raw)]
        table[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(table).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def read_tensors(path):
    """By name: the shape, and the values in a flat array."""
    tensors = {}
    for name, (dtype, shape, raw) in read_stored(path).items():
        if dtype == "F32":
            tensors[name] = (shape, array("f", raw))
        elif dtype == "F16":
            tensors[name] = (shape, array("f", struct.unpack(f"<{len(raw) // 2}e", raw)))
        elif dtype == "BF16":
            widened = array("I", (half << 16 for half in array("H", raw)))
            tensors[name] = (shape, array("f", widened.tobytes()))
    return tensors


def write_tensors(path, tensors):
    stored = {name: ("F32", shape, values.tobytes()) for name, (shape, values) in tensors.items()}
    write_stored(path, stored)
