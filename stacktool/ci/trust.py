"""Old names, until their importers have moved."""

from stacktool.ci.select.trust import UNAPPROVED as UNAPPROVED
