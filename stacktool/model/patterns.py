import re

from stacktool.model.commits.commit import OID

__all__ = ["OID", "pattern"]

pattern = re.compile
