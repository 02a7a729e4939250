from symlift._cli import main

main()
