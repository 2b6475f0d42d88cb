"""Old names, until their importers have moved."""

from stacktool.ci.executors.settings import ExecutorSettings as ExecutorSettings
from stacktool.ci.executors.settings import executor_settings as executor_settings

Offer = ExecutorSettings
offer_of = executor_settings
