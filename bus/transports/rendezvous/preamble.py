"""The records that a client and a daemon exchange before any message. Most words have no known meaning."""

import struct

VERSION_RECORD = struct.pack(">3I", 0, 4, 0)
OFFER, ANSWER, AGREEMENT = 2, 3, 1
INFO_RECORD_BYTES = 64
# The client's version that daemons of every age are known to take.
VERSION = {"vmaj": 5, "vmin": 4, "vupd": 2}


def info_record(first_word: int) -> bytes:
    return struct.pack(">7I36x", first_word, 2, 0, 1, 0, 0x04000000, 0x04000000)
