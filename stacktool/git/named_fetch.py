from stacktool.git.transport import Transport


class NamedFetch(Transport):
    branch = Transport.fetch_branch
    refs = Transport.fetch_refs
