from reconweb.cli import main

main()
