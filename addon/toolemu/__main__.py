from toolemu.cli import main

main(prog_name="toolemu")
