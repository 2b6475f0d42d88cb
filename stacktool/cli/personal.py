from stacktool.cli.invocation import Invocation
from stacktool.model.settings.personal import Setting

open_settings = Invocation.open_settings


def usual_names(invocation: Invocation, setting: Setting) -> str:
    return invocation.setting(setting) or ""
