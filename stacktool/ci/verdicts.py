"""Old names, until their importers have moved."""

from stacktool.ci.results.verdicts import JobStage as JobStage
