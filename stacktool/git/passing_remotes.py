from stacktool.git.remotes import with_remote_for

__all__ = ["with_remote_for"]
