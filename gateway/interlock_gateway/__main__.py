from interlock_gateway.cli import main

main()
