"""Old names, until their importers have moved."""

from stacktool.ci.select.targets import find_test_plan as find_test_plan
from stacktool.ci.select.test_plan import TestPlan as TestPlan
from stacktool.ci.select.test_plan import TestTarget as TestTarget
from stacktool.ci.select.test_plan import read_test_plan as read_test_plan

find_scene = find_test_plan
