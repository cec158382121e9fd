"""Tells a file's format from its first bytes and its name."""

from __future__ import annotations

import re
import zlib
from math import prod
from pathlib import Path
from typing import Literal

from .._support.files import decode
from .options import Options, Unreadable

# Raw floats may start with any four bytes, so a signature takes in what must follow the magic number.
_READABLE = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04[\x0a-\x3f][\0\x03]..[\0\x08\x09\x0c\x0e\x5d]\0|PK\x05\x06\0{18}",
    "png": rb"\x89PNG\r\n\x1a\n",
    "dds": rb"DDS \|\0\0\0",
    "exr": rb"v/1\x01\x02[\x00-\x1e]\0\0[ -~]+\0[a-z]",
    "safetensors": rb'.{4}\0{4}\s*\{\s*"[^\0]{0,1000}?"\s*:\s*\{',
}
_FOREIGN = {
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "HDF5": rb"(?:.{512})?\x89HDF\r\n\x1a\n",
    "NetCDF": rb"CDF[\x01\x02\x05].{4}\0\0\0[\0\x0a]\0\0\0",
    "Parquet or Arrow": rb"PAR1\x15.\x15|ARROW1\0\0",
    "a PyTorch file": rb"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19",
    "a pickle": rb"\x80[\x04\x05]\x95.{4}\0{4}[\x8c}\](BC]"
    rb"|\x80[\x02\x03](?:c[\w.]+\n\w+\n|[\]}]q\0[(\]XGK])",
    "GGUF that is not in a file of its own": rb"GGUF[\x01-\x03]\0\0\0",
    "a TFLite model": rb"..\0\0TFL3",
    "an ExecuTorch or ONNX Runtime model": rb"..\0\0(?:ET\d\d|ORTM)",
    "a RenderDoc capture": rb"RDOC\0\0\0\0.\x01\0\0",
    "KTX": rb"\xabKTX [12]",
    "JPEG": rb"\xff\xd8\xff(?:[\xe0-\xee]..(?:JFIF|Exif|Adobe|ICC_|http)|\xdb\0[\x43\x84]\0)",
    "GIF": rb"GIF8[79]a",
    "WebP or WAV": rb"RIFF.{4}(?:WEBP|WAVE)",
    "BMP": rb"BM.{4}\0{4}..\0\0[\x0c\x28\x38\x6c\x7c]\0\0\0",
    "a Radiance image": rb"#\?(?:RADIANCE|RGBE)",
    "a Netpbm or PFM image": rb"P[56Ff]\s+(?:#[^\n]*\n)*\d+\s+\d+\s|P7\nWIDTH",
    "an Office file": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "SQLite": rb"SQLite format 3\0",
    "a tar archive": rb".{257}ustar[\0 ]",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "Zstandard": rb"\x28\xb5\x2f\xfd[\0\x04\x20\x24\x60\x64\x80\x84\xa0\xa4]",
    "LZ4": rb"\x04\x22\x4d\x18[\x40-\x7d][\x40\x50\x60\x70]",
}
_BY_SUFFIX = {
    **{f".{name}": name for name in _READABLE},
    **dict.fromkeys((".pb", ".onnx"), "onnx"),
    **dict.fromkeys((".json", ".txt", ".csv", ".tsv", ".log"), "text"),
    **dict.fromkeys((".c", ".h", ".cc", ".cpp", ".inc", ".js"), "text"),
    **dict.fromkeys((".bin", ".raw"), "raw"),
}
_FOREIGN_SUFFIXES = (".gz", ".jpg", ".jpeg", ".ktx", ".ktx2", ".bmp", ".tga", ".hdr", ".pkl", ".pt", ".xlsx")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_SNIFFED_BYTES = 4096

# Protocol buffers have no magic number, and must be recognised without the package that reads them.
# A key is a field's number times 8, plus its wire type. These are of ONNX's TensorProto.
_DIMS, _PACKED_DIMS, _DATA_TYPE, _RAW_DATA = 0x08, 0x0A, 0x10, 0x4A
_DATA = {0x22, 0x25, 0x28, 0x2A, 0x32, 0x38, 0x3A, _RAW_DATA, 0x51, 0x52, 0x58, 0x5A, 0x6A}
_TENSOR = _DATA | {_DIMS, _PACKED_DIMS, _DATA_TYPE, 0x42, 0x62, 0x70, 0x82}
_FIXED_BYTES = {1: 8, 5: 4}
_MAX_FIELDS = 64


def format_of(path: Path, data: bytes, options: Options) -> str:
    suffix = path.suffix.lower()
    named, found = _BY_SUFFIX.get(suffix), _matching(_READABLE, data)
    if not found and _is_onnx_tensor(data):
        found = "onnx"
    # An offset says that the user knows of the header. The other formats' bytes are no plain array.
    if options.offset and found in (None, "onnx", "safetensors") and named in (found, "raw", None):
        found = named = None
    elif not found and (foreign := _foreign(data)):
        raise unsupported(foreign)
    if suffix in _FOREIGN_SUFFIXES:
        raise unsupported("gzip" if suffix == ".gz" else suffix)
    if found and named not in (found, "raw", None):
        raise Unreadable(
            f"is named {suffix}, but holds {found} data",
            f'Rename it, or pass format="{found}" (--format)',
            option="format",
        )
    if not found and named not in ("text", "raw", None):
        raise Unreadable(
            f"is named {suffix}, but does not start as such a file does. It is truncated or "
            "mislabelled; format= (--format) says how to read it"
        )
    if found or named == "text":
        return found or "text"
    is_text = not options.are_for_raw_bytes and _looks_like_text(data)
    if is_text and named == "raw":
        raise Unreadable(
            f"is named {suffix}, but looks like text",
            'Pass format="text" or format="raw" (--format)',
            option="format",
        )
    return "text" if is_text else "raw"


def unsupported(what: str) -> Unreadable:
    return Unreadable(
        f"is {what}, which texpack does not read",
        'Save the array as .npy, text or raw bytes. If it is raw bytes after all, pass format="raw" '
        "(--format raw)",
        option="format",
    )


def is_binary(text: str) -> bool:
    return _CONTROL.search(text) is not None


def _matching(signatures: dict[str, bytes], data: bytes) -> str | None:
    start = data[:_SNIFFED_BYTES]
    return next((name for name, regex in signatures.items() if re.match(regex, start, re.DOTALL)), None)


def _foreign(data: bytes) -> str | None:
    if _is_gzip(data):
        return "gzip"
    if _is_tiff(data):
        return "TIFF"
    if _is_protocol_buffer(data):
        return "an ONNX model or another protocol buffer"
    return _matching(_FOREIGN, data)


def _is_gzip(data: bytes) -> bool:
    try:
        stream = zlib.decompressobj(wbits=31)
        return bool(stream.decompress(data[:_SNIFFED_BYTES], 1024)) or stream.eof
    except zlib.error:
        return False


def _is_tiff(data: bytes) -> bool:
    """The header points at a directory, whose first entry is the image's type or width."""
    if data.startswith((b"II+\0\x08\0\0\0", b"MM\0+\0\x08\0\0")):  # BigTIFF
        return True
    if not data.startswith((b"II*\0", b"MM\0*")):
        return False
    order: Literal["little", "big"] = "little" if data.startswith(b"II") else "big"
    entry = int.from_bytes(data[4:8], order) + 2
    return int.from_bytes(data[entry : entry + 2], order) in (254, 255, 256)


def _looks_like_text(data: bytes) -> bool:
    """Random floats are seldom free of control characters for long, and hardly ever all ASCII."""
    start = decode(data[:_SNIFFED_BYTES])
    if is_binary(start) or not any(map(str.isdigit, start)):
        return False
    return sum(map(str.isascii, start)) >= 0.9 * len(start) and any(mark in start for mark in " ,;\t\n")


def _is_onnx_tensor(data: bytes) -> bool:
    """Also if its data is cut short, provided that the length agrees with the shape."""
    fields, end = _fields(data)
    found = dict(fields)
    if not (found.keys() <= _TENSOR and found.keys() & _DATA and 0 < found.get(_DATA_TYPE, 0) < 64):
        return False
    size = prod(value for key, value in fields if key == _DIMS)
    is_cut_short = _DIMS in found and fields[-1] in [(_RAW_DATA, size * width) for width in (1, 2, 4, 8)]
    return end == len(data) or len(fields) == _MAX_FIELDS or is_cut_short


def _is_protocol_buffer(data: bytes) -> bool:
    """A number and then nested messages, as in ONNX's models and TensorFlow's tensors."""
    fields, end = _fields(data)
    nested = {key for key, length in fields if key & 7 == 2 and key > _PACKED_DIMS and length}
    return end == len(data) and len(nested) > 1 and fields[0][0] == 0x08


def _fields(data: bytes) -> tuple[list[tuple[int, int]], int]:
    """Each key with its value or length, and where they end. Writers put fields in ascending order."""
    fields: list[tuple[int, int]] = []
    end = 0
    while end < len(data) and len(fields) < _MAX_FIELDS:
        key, start = _varint(data, end)
        if key < (fields[-1][0] if fields else 8) or key & 7 not in (0, 1, 2, 5):
            break
        value, end = (0, start + _FIXED_BYTES[key & 7]) if key & 7 in _FIXED_BYTES else _varint(data, start)
        if key & 7 == 2:
            end += value
        fields.append((key, value))
    return fields, end


def _varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    return 0, len(data) + 1
