from knowsweep.cli import main

main()
