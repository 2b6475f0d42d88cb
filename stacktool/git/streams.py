from stacktool.git.runner import Runner


class Streamer(Runner):
    chunks = Runner.stream
