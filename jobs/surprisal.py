"""For spark-submit: `notegram surprisal`, with the same arguments."""

import sys

from notegram.cli import main

sys.exit(main(["surprisal", *sys.argv[1:]]))
