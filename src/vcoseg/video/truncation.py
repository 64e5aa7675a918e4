"""Detect a truncated file from its last bytes, where the decoder reports no error."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import av

_TAIL_BYTES = 1 << 16  # more than the largest Ogg page
_TS_SYNC_BYTE = 0x47
_TS_PACKET_BYTES = 188
# Each packet's stride, and the distance of the last sync byte from the end: plain, M2TS, and with error correction.
_TS_LAYOUTS = ((188, 188), (192, 188), (204, 204))
_PES_HEADER = re.compile(rb"\x00\x00\x01[\xbb-\xef](..)", re.DOTALL)  # a stream identifier, and the packet's length
_OGG_LAST_PAGE_FLAG = 4


def has_truncated_tail(path: Path, format_name: str) -> bool:
    """Whether the file ends inside a packet, or lacks its format's end marker."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        tail = file.read()
    match format_name:
        case "mpegts":
            return _is_transport_stream_truncated(tail)
        case "mpeg":
            headers = list(_PES_HEADER.finditer(tail))
            return bool(headers) and headers[-1].end() + int.from_bytes(headers[-1][1]) > len(tail)
        case "gif":
            return b"\0;" not in tail.rstrip(b"\0")[-8:]
        case "jpeg_pipe" | "mjpeg":
            return b"\xff\xd9" not in tail.rstrip(b"\0")[-64:]
        case "ogg":
            header = tail.rpartition(b"OggS")[2]
            return len(header) < 2 or not header[1] & _OGG_LAST_PAGE_FLAG
    return False


def _is_transport_stream_truncated(tail: bytes) -> bool:
    is_aligned = any(set(tail[-distance::-stride][:8]) == {_TS_SYNC_BYTE} for stride, distance in _TS_LAYOUTS)
    return not is_aligned and any(tail[-_TS_PACKET_BYTES:])  # a recorder may pad the file with zeros


def has_incomplete_hevc_frame(packets: Iterable[av.Packet]) -> bool:
    """Whether bytes appended to an Annex B stream change its frames. The HEVC decoder reads past the end silently."""
    group: list[bytes] = []
    for packet in packets:
        if packet.size:
            group = [] if packet.is_keyframe else group
            group.append(bytes(packet))

    def hash_frames(padding: bytes) -> list[int]:
        decoder, hashes = av.CodecContext.create("hevc", "r"), []
        decoder.thread_count = 1
        for packet in [*map(av.Packet, [*group[:-1], b"".join(group[-1:]) + padding]), None]:
            with suppress(av.FFmpegError):
                hashes += [hash(frame.to_ndarray(format="gray").tobytes()) for frame in decoder.decode(packet)]
        return hashes

    return hash_frames(b"") != hash_frames(b"\x5a" * 256)
