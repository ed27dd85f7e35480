from labelsearch.cli.main import main

main(prog_name="labelsearch")
