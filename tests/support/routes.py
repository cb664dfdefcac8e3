"""What routes and socket topics declare about who may use them."""

from portal.sockets.topics import all_topics
from portal.web.api import ROUTERS


def routes_for_restricted_roles() -> set[str]:
    """Each as `GET /buses/<bus>`."""
    return {
        f"{method} {path}".replace("{", "<").replace("}", ">")
        for router in ROUTERS
        for path, view in router.path_operations.items()
        for operation in view.operations
        for method in operation.methods
        if any(getattr(auth, "admits_restricted", False) for auth in (operation.auth_param, router.auth))
    }


def topics_for_restricted_roles() -> set[str]:
    return {name for name, topic in all_topics().items() if topic.admits_restricted}
