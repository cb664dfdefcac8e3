"""For a route that answers a change with no content, and a dry run with the plan."""

from ninja import Status

from portal.configuration.plans import Plan, Terms

PLAN_OR_NOTHING = {200: Plan, 204: None}


def plan_or_nothing(plan: Plan, terms: Terms) -> Plan | Status[None]:
    return plan if terms.dry_run else Status(204, None)
