"""Old names, until their importers have moved."""

from stacktool.ci.report.other_checks import awaiting_approval as awaiting_approval
from stacktool.ci.report.other_checks import without_lanes as without_lanes

foreign = without_lanes
