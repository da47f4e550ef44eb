from fobos.cli import main

main()
