"""Busboard's scripts and transactions take keys of many slots, which Redis Cluster refuses."""

from redis.exceptions import AskError, ClusterCrossSlotError, ClusterError, ResponseError

from bus.errors import BusboardError
from bus.redis.client import KEY_PREFIX, REDIS_FAILURES, open_blocking_redis

PROBLEM = "REDIS_URL names a Redis Cluster, in which Busboard cannot keep its data"
ADVICE = "use a Redis with cluster mode off, and Sentinel if it is to fail over"


def is_cluster(url: str) -> bool:
    """By what it does with keys of two slots, since a hosted cluster's proxy may not say so in INFO."""
    try:
        with open_blocking_redis(url) as client:
            client.exists(f"{KEY_PREFIX}a", f"{KEY_PREFIX}b")
    except (ClusterCrossSlotError, ClusterError, AskError):
        return True
    except ResponseError as error:
        return "cluster mode" in str(error)  # to the URL's database number
    except (*REDIS_FAILURES, ValueError, BusboardError):
        pass  # whoever uses it next reports that
    return False


def refuse_cluster(url: str) -> None:
    if is_cluster(url):
        raise BusboardError(f"{PROBLEM}; {ADVICE}")
