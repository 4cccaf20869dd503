from varclass.cli import run

run()
