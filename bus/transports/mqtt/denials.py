"""Subscriptions that Busboard does not make, and what to do about those that a broker denies."""

# The last two are EMQX's. By each: what it would do, and what to remove.
_HARMFUL = {
    "$share/": (
        "a shared subscription, which would take messages away from its group",
        " and the group's name",
    ),
    "$queue/": ("a shared subscription, which would take messages away from its group", ""),
    "$exclusive/": ("an exclusive subscription, which would keep other clients from making it", ""),
}


def refusal_of(pattern: str) -> str | None:
    for prefix, (harm, also) in _HARMFUL.items():
        if pattern.startswith(prefix):
            return f"{pattern!r} is {harm}; remove {prefix}{also}"
    return None


def advice_on(denied: str) -> str:
    """EMQX's default rules deny these two as they are spelled, and all of $SYS/."""
    if denied in ("#", "+/#"):
        return (
            "in its place, list the branches that you need, such as plant/#, or the two patterns + and +/+/#, "
            "which match the same topics and pass EMQX's default rules; or allow it in the broker's ACL"
        )
    if denied.startswith("$SYS/"):
        return "allow it for this user in the broker's ACL, since EMQX by default denies all of $SYS/; or remove it"
    return "allow it for this user and client id in the broker's ACL, or narrow it"
