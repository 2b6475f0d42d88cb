from stacktool.cli.main import main

main(prog_name="stacktool")
