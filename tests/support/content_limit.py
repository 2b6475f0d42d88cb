"""GitHub's limit of 80 pieces of content a minute, on a clock that a test can inject."""

from stacktool.sandbox.web.rate_limits import RateLimit

MOST = 80
MINUTE = 60


class ContentLimit(RateLimit):
    """GitHub does not say whether edits count, so this takes either reading."""

    def __init__(self, sandbox, now, *, counts_edits):
        super().__init__("403" if counts_edits else "too-quickly", True, 0, 0, None)
        self.refused = 0
        self._now = now
        self._counts_edits = counts_edits
        self._times = []
        sandbox._site.traffic.rate_limit = self

    def check_request(self, user_id, writes, *, graphql):
        if self._counts_edits and writes and self._overflows(writes):
            return self._refusal(user_id, graphql)
        return None

    def check_write(self, *, creates_pull):
        if creates_pull and not self._counts_edits and self._overflows(1):
            self.refusals = 1
            super().check_write(creates_pull=True)

    def _overflows(self, count):
        now = self._now()
        if sum(now - moment < MINUTE for moment in self._times) + count > MOST:
            self.refused += 1
            return True
        self._times += [now] * count
        return False
