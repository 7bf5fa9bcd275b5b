from ngramdb.commands.main import main

main()
