from rvflow.cli import main

main()
