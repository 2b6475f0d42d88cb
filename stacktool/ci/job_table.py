"""Old names, until their importers have moved."""

from stacktool.ci.jobs.table import JobTable as JobTable
from stacktool.ci.jobs.table import JobTableReader as JobTableReader
