from coworld_author.cli import main

main(prog_name="coworld-author")
