"""For spark-submit: `notegram zipf`, with the same arguments."""

import sys

from notegram.cli import main

sys.exit(main(["zipf", *sys.argv[1:]]))
