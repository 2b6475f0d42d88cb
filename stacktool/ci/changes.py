"""Old names, until their importers have moved."""

from stacktool.ci.select.tested_tree import TestedTree as TestedTree
from stacktool.ci.select.tested_tree import TestedVersion as TestedVersion

of_commit, of_remote_change = TestedTree.of_commit, TestedTree.of_change
