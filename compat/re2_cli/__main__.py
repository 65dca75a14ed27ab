from re2_keras.__main__ import main

main()
