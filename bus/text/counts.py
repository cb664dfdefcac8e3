def counted(count: int, noun: str) -> str:
    """Such as "1 node" and "1,234 nodes"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
