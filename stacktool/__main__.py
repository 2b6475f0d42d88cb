import gc
import os
import sys


def run() -> None:
    """The `stacktool` program."""
    # Collecting garbage while modules load is a tenth of a short command.
    gc.set_threshold(100_000)
    try:
        from stacktool.cli import process
    except KeyboardInterrupt:  # `process` catches every later one.
        sys.exit(130)
    process.run(_dispatch)


def _dispatch() -> None:
    from stacktool.cli.main import main

    if sys.argv[0].rpartition(os.sep)[2] == "ghstack":
        from stacktool.cli.ghstack_link import run_as_ghstack

        run_as_ghstack(sys.argv[1:])
    else:
        main(prog_name="stacktool")


if __name__ == "__main__":
    run()
