from portal.dashboards.columns import follow_in_dashboards
from portal.streams.columns.changes import COLUMN_FOLLOWERS

COLUMN_FOLLOWERS.register(follow_in_dashboards)
