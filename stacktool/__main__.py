import gc


def run() -> None:
    """The `stacktool` program."""
    # Collecting garbage while modules load, and again at exit, is a tenth of a short command.
    gc.set_threshold(100_000)
    from stacktool.cli.main import main

    try:
        main(prog_name="stacktool")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
