from portal.configuration.changes import IMPACTS, REFERENCES
from portal.dashboards.columns import follow_in_dashboards
from portal.dashboards.dependencies import broken_panels, references
from portal.streams.columns.changes import COLUMN_FOLLOWERS

COLUMN_FOLLOWERS.register(follow_in_dashboards)
REFERENCES.register(references)
IMPACTS.register(broken_panels)
