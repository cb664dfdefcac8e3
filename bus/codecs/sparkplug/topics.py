"""spBv1.0/group/type/node[/device], also below a prefix, and with the dots of a bus that MQTT is bridged to."""

import re
from functools import lru_cache
from typing import NamedTuple

# In every Sparkplug subject, and quick to look for.
NAMESPACE = "spBv1"

# Where a broker that knows Sparkplug keeps a copy of each birth.
_CERTIFICATES = "$sparkplug/certificates/"
# NATS writes the dot of an MQTT topic as //, and some bridges as _.
_TOPICS = [
    re.compile(
        rf"((?:.*{mark})?spBv1(?:\.|//|_)0{mark}[^{mark}]+){mark}[ND](BIRTH|DEATH|DATA|CMD)"
        rf"{mark}([^{mark}]+)(?:{mark}([^{mark}]+))?"
    )
    for mark in ("/", r"\.")
]


class Topic(NamedTuple):
    node: str  # with its group
    device: str  # empty for the node itself
    is_birth: bool
    is_copy: bool


@lru_cache(maxsize=10_000)
def read_topic(subject: str) -> Topic | None:
    own = subject.removeprefix(_CERTIFICATES)
    for pattern in _TOPICS:
        if found := pattern.fullmatch(own):
            return Topic(f"{found[1]}/{found[3]}", found[4] or "", found[2] == "BIRTH", own != subject)
    return None
